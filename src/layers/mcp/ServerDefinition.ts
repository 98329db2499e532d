import type { HttpEndpoint, StdioEndpoint } from "../../services/McpConnector.js"
import type { SuperviseOptions } from "../../services/McpSupervisor.js"

/** Who shares a connection: all sessions of the preset (or of the host), those in one workspace, or none. */
export type Lifetime = "preset" | "workspace" | "session"

/** A server as its config describes it, wherever that was written. */
export interface ServerDefinition extends Omit<SuperviseOptions, "endpoint" | "owner"> {
  readonly endpoint: HttpEndpoint | (Omit<StdioEndpoint, "cwd"> & { readonly cwd: string | undefined })
  readonly lifetime: Lifetime
  /** Where it starts if it has no `cwd` and the workspace is not trusted. */
  readonly configFolder: string
  /** Its plugin fails to start unless the first attempt to connect succeeds. */
  readonly required: boolean
}
