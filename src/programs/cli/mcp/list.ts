import * as Effect from "effect/Effect"
import type { ServerEntry } from "../../../layers/mcp/config/serverFile.js"
import { oneLine } from "../../../layers/shared/text/clip.js"
import type { HostFlags } from "../flags.js"
import { printAside, printJson, printLine, printTable } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { configuredServers } from "./configured.js"

const targetLength = 60

const statusOf = (entry: ServerEntry, later: ReadonlyArray<ServerEntry>): string => {
  if (entry.problems.length > 0) return "invalid"
  if (entry.definition === undefined) return "disabled"
  return later.some(({ name, definition }) => name === entry.name && definition !== undefined) ? "replaced" : "enabled"
}

export const list: CliHandler<Partial<HostFlags> & { readonly json: boolean }> = (input) =>
  Effect.gen(function* () {
    const { entries } = yield* configuredServers(input)
    const servers = entries.map((entry, index) => ({
      name: entry.name,
      status: statusOf(entry, entries.slice(index + 1)),
      transport: entry.transport ?? null,
      lifetime: entry.definition?.lifetime ?? null,
      target: entry.target,
      source: entry.file,
      problems: entry.problems,
      warnings: entry.warnings
    }))
    if (input.json) return yield* printJson(servers)
    if (servers.length === 0) {
      return yield* printAside("No MCP servers would load. Name your editor's config with --mcp-config FILE.")
    }
    yield* printTable(
      ["NAME", "STATUS", "TRANSPORT", "TARGET", "FROM"],
      servers.map(({ name, status, transport, target, source }) => [
        name,
        status,
        transport ?? "",
        oneLine(target, targetLength),
        source
      ])
    )
    const faults = servers.flatMap(({ problems, warnings }) => [...problems, ...warnings])
    if (faults.length > 0) yield* printLine(`\n${faults.join("\n")}`, "yellow")
  })
