import { entriesOf } from "../shared/network/allowList.js"
import type { Policy } from "./Policy.js"
import { foldersAbove, type Zone } from "./zones.js"

const rulesFor = ({ access }: Zone, where: string): ReadonlyArray<string> => {
  switch (access) {
    case "write":
      return [`(allow file-read* file-write* ${where})`, `(allow network-outbound (remote unix-socket ${where}))`]
    case "read":
    case "protected":
      return [`(allow file-read* ${where})`, `(deny file-write* ${where})`]
    default:
      // Metadata stays readable: the way to a workspace or the session's folder may lead through here.
      return [
        `(deny file-read* file-write* ${where})`,
        `(allow file-read-metadata ${where})`,
        `(deny network-outbound (remote unix-socket ${where}))`
      ]
  }
}

/** The file system ignores case and path rules do not, so a rule for a missing `.env` would miss a new `.ENV`. */
const inAnyCase = (file: string): string =>
  `^${file.replace(/[a-z]|[$()*+.?[\\\]^{|}]/gi, (char) => (/\w/.test(char) ? `[${char.toLowerCase()}${char.toUpperCase()}]` : `\\${char}`))}(/|$)`

/** `sandbox-exec` can name no host but this one, whose loopback is shared with the person's own programs. */
const loopbackRules = (allowDomains: ReadonlyArray<string>): Array<string> =>
  entriesOf(allowDomains)
    .filter(({ host }) => ["localhost", "127.0.0.1", "[::1]"].includes(host))
    .flatMap(({ port = "*" }) => [
      `(allow network-bind network-inbound (local ip "localhost:${port}"))`,
      `(allow network-outbound (remote ip "localhost:${port}"))`
    ])

/** The options of `sandbox-exec`. The last rule that matches decides. Paths are parameters, never profile text. */
export const seatbeltOptions = ({
  zones,
  network,
  allowDomains = []
}: Pick<Policy, "zones" | "network"> & Partial<Pick<Policy, "allowDomains">>): ReadonlyArray<string> => {
  const paths: Array<string> = []
  const parameter = (file: string): string => `(param "P${paths.push(file) - 1}")`
  const profile = [
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    '(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper") (subpath "/dev/fd"))',
    // Terminals that the command opens itself, as test runners and `script` do.
    "(allow pseudo-tty)",
    '(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))',
    '(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
    // Each of these has another program run a command, outside the sandbox.
    "(deny appleevent-send lsopen job-creation)",
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    ...zones.flatMap((zone) => [
      ...rulesFor(zone, `(subpath ${parameter(zone.path)})`),
      ...(zone.access === "protected" || zone.isSecret
        ? [`(deny file-write* (regex ${parameter(inAnyCase(zone.path))}))`]
        : [])
    ]),
    ...zones
      .flatMap((zone) => foldersAbove(zones, zone))
      .map((folder) => `(deny file-write-unlink (literal ${parameter(folder)}))`),
    ...(network === "off"
      ? ["(deny network*)", ...loopbackRules(allowDomains)]
      : ['(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))'])
  ]
  return ["-p", profile.join("\n"), ...paths.flatMap((file, index) => ["-D", `P${index}=${file}`])]
}
