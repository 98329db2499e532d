import type { HttpEndpoint, StdioEndpoint } from "../../services/McpConnector.js"
import type { SuperviseOptions } from "../../services/McpSupervisor.js"

/** Who shares a connection: all sessions of the preset (or of the host), those in one workspace, or none. */
export type Lifetime = "preset" | "workspace" | "session"

/** A server as its config describes it, wherever that was written. */
export interface ServerDefinition extends Omit<SuperviseOptions, "endpoint" | "owner" | "reread"> {
  readonly endpoint: HttpEndpoint | (Omit<StdioEndpoint, "cwd"> & { readonly cwd: string | undefined })
  readonly lifetime: Lifetime
  /** Where it starts if it has no `cwd` and the workspace is not trusted. */
  readonly configFolder: string
  /** Its plugin fails to start unless the first attempt to connect succeeds. */
  readonly required: boolean
  /** The settings that `policy.backoff` was made from, since two Schedules cannot be compared. */
  readonly backoffSettings?: object | undefined
}

/** Stands for an entry that cannot be loaded, so that it shows among the servers, with the cause. It never starts. */
export const misconfigured = (
  entry: Pick<ServerDefinition, "name" | "source" | "lifetime"> & { readonly transport: string | undefined },
  problem: string
): ServerDefinition => ({
  name: entry.name,
  source: entry.source,
  lifetime: entry.lifetime,
  problem,
  endpoint:
    entry.transport === "streamable-http"
      ? { transport: "streamable-http", url: "", headers: {} }
      : { transport: "stdio", command: "", args: [], env: {}, cwd: "/" },
  configFolder: "/",
  required: false
})

/** The same server, stopped by a problem that has come up since it was loaded. */
export const halted = (definition: ServerDefinition, problem: string): ServerDefinition =>
  misconfigured({ ...definition, transport: definition.endpoint.transport }, problem)
