import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import { Notices } from "../../services/Notices.js"
import { PluginCatalog } from "../../services/PluginCatalog.js"
import type { Row } from "../../services/Presets.js"
import { Settings } from "../../services/Settings.js"
import type { FieldPath, YamlDocument } from "../shared/config/yamlFile.js"
import { Findings } from "./Findings.js"
import { loadRows } from "./loadRows.js"
import { describeOmissions, planRows } from "./planRows.js"
import { protectionRows } from "./protection.js"
import { Snapshot } from "./Snapshot.js"
import { readRows } from "./writtenRows.js"

const refuse = (problems: ReadonlyArray<string>): ConfigError => new ConfigError({ problem: problems.join("\n") })

/** The list of rows at `at` in a profile, which are mounted on the host. They need not isolate what they provide. */
export const hostRows = (
  document: YamlDocument,
  at: FieldPath
): Effect.Effect<ReadonlyArray<Row>, ConfigError, PluginCatalog | Settings | Notices> =>
  Effect.gen(function* () {
    const { limits } = yield* Settings
    const findings = new Findings()
    const lookup = { catalog: yield* PluginCatalog, snapshot: new Snapshot(), maxBytes: limits.configFileBytes }
    const plan = yield* planRows(readRows(document, at, limits.groupDepth, findings), lookup, findings)
    if (findings.problems.length > 0) return yield* refuse(findings.problems.map(({ message }) => message))
    const [problems, rows] = yield* loadRows(plan.rows, false)
    if (problems.length > 0) return yield* refuse(problems)
    yield* Effect.forEach([...findings.warnings, ...describeOmissions(document.file, plan)], Notices.warn)
    const code = plan.rows.flatMap(({ source }) => source.paths)
    return [...protectionRows(code, []), ...rows]
  })
