import { database, hostFlags } from "../flags.js"
import { type FlagValues, integerFlag, repeatedTextFlag, textFlag } from "../parsing/options.js"

const ports = [0, 65_535] as const
const seconds = [1, 604_800] as const

export const serveFlags = {
  host: textFlag("host", "H", "The address to listen on. Default: 127.0.0.1."),
  port: integerFlag("port", ports, "Default: 3080. 0 picks a free one."),
  webhookPort: integerFlag("webhook-port", ports, "Serve webhooks on this port, and nothing else there."),
  workspaces: repeatedTextFlag("workspace", "DIR", "The API may open sessions here. Default: the current folder."),
  allowedHosts: repeatedTextFlag("allow-host", "NAME", "A name that the console is reached by, as behind a proxy."),
  answerTimeout: integerFlag(
    "answer-timeout",
    [0, 31_536_000],
    "Seconds that a request waits for a person, or 0 for never. Default: 900."
  ),
  idleTimeout: integerFlag("idle-timeout", seconds, "Seconds until an idle session is unloaded. Default: 600."),
  drain: integerFlag(
    "drain",
    [0, 3_600],
    "Seconds that a running step gets to finish at SIGTERM or a move. Default: 5."
  ),
  database,
  runnerAddress: textFlag(
    "runner-address",
    "HOST:PORT",
    "Where other nodes reach this one. Default: a free loopback port."
  ),
  ...hostFlags
}

export type ServeFlags = FlagValues<typeof serveFlags>
