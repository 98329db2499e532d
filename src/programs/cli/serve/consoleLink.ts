import { randomBytes } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"
import { variable } from "../setup.js"

export interface ConsoleAccess {
  readonly token: string
  /** Files that will hold the token, which no session may read. */
  readonly hide: ReadonlyArray<string>
  /** What to print after "console: ". */
  readonly announce: (url: string) => string
}

/** Whoever has the token can open a session with no sandbox, so it must not end up where a session can read it. */
export const consoleAccess = (home: string): ConsoleAccess => {
  const supplied = variable("BRIDLE_CONSOLE_TOKEN")
  if (supplied !== undefined) return { token: supplied, hide: [], announce: (url) => `${url}/` }

  const token = randomBytes(24).toString("base64url")
  const link = (url: string): string => `${url}/#token=${token}`
  if (!fs.fstatSync(process.stdout.fd).isFile()) return { token, hide: [], announce: link }
  // The sandbox follows this link for each command, so the file stays hidden when it is renamed.
  const output = `/proc/${process.pid}/fd/${process.stdout.fd}`
  if (fs.existsSync(output)) return { token, hide: [output], announce: link }

  // Here the file's path cannot be learnt, so the link goes to Bridle's own folder, which is always hidden.
  const announce = (url: string): string => {
    const file = path.join(home, `console-link-${new URL(url).port}`)
    fs.mkdirSync(home, { recursive: true, mode: 0o700 })
    fs.writeFileSync(file, `${link(url)}\n`, { mode: 0o600 })
    return `${url}/ (the link with the token is in ${file})`
  }
  return { token, hide: [], announce }
}
