import { foldersAbove, type Policy, type Zone } from "./Policy.js"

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

/** The options of `sandbox-exec`. The last rule that matches decides. Paths are parameters, never profile text. */
export const seatbeltOptions = ({ zones, network }: Policy): ReadonlyArray<string> => {
  const paths: Array<string> = []
  const parameter = (file: string): string => `(param "P${paths.push(file) - 1}")`
  const profile = [
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    '(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper") (subpath "/dev/fd"))',
    // Each of these has another program run a command, outside the sandbox.
    "(deny appleevent-send lsopen job-creation)",
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    ...zones.flatMap((zone) => rulesFor(zone, `(subpath ${parameter(zone.path)})`)),
    ...zones
      .flatMap((zone) => foldersAbove(zones, zone))
      .map((folder) => `(deny file-write-unlink (literal ${parameter(folder)}))`),
    network === "off"
      ? "(deny network*)"
      : '(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))'
  ]
  return ["-p", profile.join("\n"), ...paths.flatMap((file, index) => ["-D", `P${index}=${file}`])]
}
