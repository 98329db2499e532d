import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import * as Effect from "effect/Effect"
import { version } from "../../layers/shared/files/version.js"
import { describeCause } from "../../layers/shared/text/describeError.js"
import { defaultLimits } from "../../services/Limits.js"
import { Models } from "../../services/Models.js"
import { Presets } from "../../services/Presets.js"
import { Settings } from "../../services/Settings.js"
import * as Host from "../host/Host.js"
import { exitCodes } from "./exitCode.js"
import type { HostFlags } from "./flags.js"
import { presetRootsOf, settingsOf } from "./hostLayer.js"
import { modelOptions, noModelHelp } from "./models.js"
import { printLine, type Style } from "./output.js"
import type { CliHandler } from "./parsing/command.js"
import { sandboxProblem } from "./sandboxCheck.js"
import { loadSetup, type Setup } from "./setup.js"
import { describeUnused, findUnused } from "./setups/findUnused.js"
import { survey } from "./trust/survey.js"

/** Succeeds with what was found, or with a warning. A failure is a fault. */
type Check = Effect.Effect<string | { readonly warning: string }, unknown>

const node: Check = Effect.suspend(() => {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number)
  return major > 22 || (major === 22 && minor >= 13) || (major === 20 && minor >= 20)
    ? Effect.succeed(process.version)
    : Effect.fail(`${process.version} is not supported. Install 20.20, or 22.13 or later.`)
})

const sandbox: Check = Effect.flatMap(sandboxProblem, (problem) =>
  problem === undefined ? Effect.succeed("ran a confined command") : Effect.fail(problem)
)

const search: Check = Effect.tryPromise(async () => {
  const { rgPath } = await import("@vscode/ripgrep")
  return (await promisify(execFile)(rgPath, ["--version"])).stdout.split("\n")[0] ?? ""
})

const state = ({ home }: Setup): Check =>
  Effect.try(() => {
    let nearest = home
    while (!fs.existsSync(nearest)) nearest = path.dirname(nearest)
    fs.accessSync(`${nearest}${path.sep}`, fs.constants.W_OK)
    if (nearest !== home) return `${home} (made on first use)`
    const shared = (fs.statSync(home).mode & 0o077) !== 0
    return shared ? { warning: `Other users can look into ${home}. Run: chmod 700 ${home}` } : home
  })

const model = (setup: Setup): Check =>
  Effect.gen(function* () {
    const options = yield* modelOptions(setup)
    if (options.model === undefined) return { warning: noModelHelp }
    const { name } = options.model
    yield* Effect.provide(
      Effect.flatMap(Models, (models) => models.get(name)),
      Host.layer(options)
    )
    return `${name} (no prompt was sent)`
  })

const presets = (setup: Setup): Check =>
  Effect.flatMap(presetRootsOf(setup), (presetRoots) =>
    Effect.gen(function* () {
      const roster = yield* Presets
      yield* roster.resolve((yield* Settings).preset)
      const all = yield* roster.list
      const broken = all.filter((preset) => preset.broken !== undefined).map(({ id }) => id)
      if (broken.length > 0) return { warning: `Broken: ${broken.join(", ")}. See "bridle presets check ID".` }
      return all.map(({ id }) => id).join(", ")
    }).pipe(Effect.provide(Host.layer({ ...settingsOf(setup), presetRoots })))
  )

const setups = (setup: Setup): Check =>
  Effect.gen(function* () {
    const { workspace, trusts, profile } = setup
    const unused = yield* findUnused(setup, workspace)
    const { items, prompts } = yield* survey(workspace, { ...defaultLimits, ...profile.values.limits })
    const [isTrusted, isWhole] = [yield* trusts(workspace), yield* trusts(workspace, undefined, "prompts")]
    const untrusted = items
      .filter(
        ({ kind, path: file }) => kind !== "claude-code" && kind !== "codex" && !(file in prompts ? isWhole : isTrusted)
      )
      .map(({ path: file }) => ({ file: path.join(workspace, file), what: "what needs trust", remedy: "bridle trust" }))
    const lines = new Set([...unused, ...untrusted].map(describeUnused))
    return lines.size === 0
      ? "nothing was found and not used"
      : { warning: ["Found and not used:", ...lines].join("\n") }
  })

const print = (mark: string, name: string, text: string, style?: Style): Effect.Effect<void> =>
  printLine(`${mark.padEnd(5)}${name.padEnd(9)}${text.replaceAll("\n", `\n${" ".repeat(14)}`)}`, style)

/** Whether it passed. */
const report = ([name, check]: readonly [string, Check]): Effect.Effect<boolean> =>
  Effect.matchCauseEffect(check, {
    onFailure: (cause) => Effect.as(print("FAIL", name, describeCause(cause), "red"), false),
    onSuccess: (found) =>
      Effect.as(
        typeof found === "string" ? print("ok", name, found) : print("warn", name, found.warning, "yellow"),
        true
      )
  })

export const doctor: CliHandler<Partial<HostFlags>> = (flags) =>
  Effect.gen(function* () {
    yield* printLine(`bridle ${version}`, "bold")
    const setup = yield* Effect.either(loadSetup(flags))
    const checks: Record<string, Check> = {
      node,
      sandbox,
      search,
      profile: Effect.map(setup, ({ profile: { file, document } }) => (document ? file : `none at ${file}`)),
      ...(setup._tag === "Right" && {
        state: state(setup.right),
        model: model(setup.right),
        presets: presets(setup.right),
        "set-ups": setups(setup.right)
      })
    }
    const passed = yield* Effect.forEach(Object.entries(checks), report)
    return passed.every(Boolean) ? exitCodes.done : exitCodes.failed
  })
