import { execFile } from "node:child_process"
import type { SessionHandle } from "../../services/Session.js"
import type { Completions } from "./terminal/Editor.js"
import type { MenuChoice } from "./terminal/Menu.js"

const staleAfterMs = 5000

/** The files that git does not ignore. In a huge folder, only those that were found in time. */
const filesIn = async (cwd: string): Promise<Array<string>> => {
  const { rgPath } = await import("@vscode/ripgrep")
  const args = ["--no-config", "--files", "--null", "--hidden", "--no-require-git", "--glob", "!.git"]
  const listed = await new Promise<string>((resolve) =>
    execFile(rgPath, args, { cwd, timeout: 3000, maxBuffer: 8 * 1024 * 1024 }, (_, stdout) => resolve(stdout))
  )
  const files = listed.split("\0").slice(0, -1)
  return files.filter((file) => !/["\n]/.test(file)).sort((a, b) => a.length - b.length || (a < b ? -1 : 1))
}

const fileChoices = (files: ReadonlyArray<string>, query: string): Array<MenuChoice> => {
  const wanted = query.toLowerCase()
  const found = files.filter((file) => file.toLowerCase().includes(wanted))
  const isNamed = (file: string): boolean => `/${file.toLowerCase()}`.includes(`/${wanted}`)
  return [...found.filter(isNamed), ...found.filter((file) => !isNamed(file))]
    .slice(0, 200)
    .map((file) => ({ value: /\s/.test(file) ? `@"${file}" ` : `@${file} `, label: file }))
}

/** The menus for `/` and `@`. `onListed` says that the workspace's files have been listed again. */
export const suggestionsFor = (
  session: Pick<SessionHandle, "commands" | "workspace">,
  onListed: () => void
): ((beforeCursor: string) => Completions | undefined) => {
  let files: ReadonlyArray<string> = []
  let listedAt = -Infinity
  const list = async (): Promise<void> => {
    listedAt = Infinity
    // Without the list, a path can still be typed in full.
    const found = await filesIn(session.workspace).catch(() => [])
    const changed = found.length !== files.length || found.some((file, index) => file !== files[index])
    files = found
    listedAt = Date.now()
    if (changed) onListed()
  }

  return (text) => {
    if (/^\/\S*$/.test(text)) {
      const choices = session.commands
        .filter(({ name }) => name.startsWith(text.slice(1)))
        .map(({ name, hint = "", description }) => ({ value: `/${name} `, label: `/${name} ${hint}`, description }))
      return { start: 0, choices }
    }
    const mention = /(?<=^|\s)@(?:"([^"\n]*)|([^\s"]*))$/.exec(text)
    if (mention === null || /^[/!]/.test(text)) return undefined
    if (Date.now() - listedAt > staleAfterMs) void list()
    return { start: mention.index, choices: fileChoices(files, mention[1] ?? mention[2] ?? "") }
  }
}
