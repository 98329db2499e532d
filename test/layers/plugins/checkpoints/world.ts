import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Checkpoints } from "../../../../src/index.js"
import { put, tempFolder } from "../../../support/files.js"
import { openTools, standardTools } from "../../../support/tools.js"

/** Every path under a folder, with its mode and its bytes or target. */
export const picture = (root: string, folder = ""): Record<string, string> =>
  Object.fromEntries(
    fs.readdirSync(path.join(root, folder)).flatMap((entry) => {
      const name = path.join(folder, entry)
      const stats = fs.lstatSync(path.join(root, name))
      const mode = (stats.mode & 0o7777).toString(8)
      if (stats.isSymbolicLink()) return [[name, `-> ${fs.readlinkSync(path.join(root, name))}`]]
      if (stats.isDirectory()) return [[name, `folder ${mode}`], ...Object.entries(picture(root, name))]
      return [[name, `${mode} ${stats.isFile() ? fs.readFileSync(path.join(root, name), "latin1") : ""}`]]
    })
  )

export const undoWorld = (files: Record<string, unknown> = {}, options: Record<string, unknown> = {}) =>
  Effect.gen(function* () {
    const { limits = {}, more = [], workspace = tempFolder(), home = tempFolder(), ...settings } = options
    put(workspace, files)
    const tools = [...standardTools, Checkpoints.plugin.with(limits), ...more]
    const opened = yield* openTools(workspace, { tools, home, ...settings })
    const at = (name: string) => path.join(workspace, name)
    const shadows = path.join(home, "checkpoints")
    return {
      ...opened,
      workspace,
      home,
      at,
      shadows,
      text: (name: string) => fs.readFileSync(at(name), "utf8"),
      edit: (changed: Record<string, unknown>) => put(workspace, changed),
      run: (line: string) => Effect.map(opened.session.command(line), ({ text }) => text),
      stored: () => (fs.existsSync(shadows) ? Object.values(picture(shadows)).join("\n") : ""),
      warnings: () => opened.session.log.filter(({ type }) => type === "session/notice").map(({ data }) => data.text)
    }
  })
