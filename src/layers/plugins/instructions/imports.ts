/** `@path` in an instruction file brings in another file. */
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { Shell } from "../../../services/Shell.js"
import { realPathOf, statOf } from "../../shared/files/fileTree.js"
import { isInside } from "../../shared/files/realPath.js"
import { projectOf } from "../../shared/config/setupFolders.js"
import { linkGuard } from "../../shared/files/repository.js"

const fence = /^[ \t]*(`{3,}|~{3,})[^]*?(?:^[ \t]*\1[`~]*[ \t]*$|$(?![^]))/
const codeSpan = /`[^`\n]*`/
const comment = /<!--[^]*?(?:-->|$(?![^]))/
const notProse = new RegExp([fence, codeSpan, comment].map(({ source }) => source).join("|"), "gm")

const mention = /(?<=^|\s)@((?:\\ |[^\s#]){1,4096})/g

export interface Mention {
  /** As it was written. */
  readonly written: string
  /** Undefined if the mention names no file, as with `@types/node` or someone's handle. */
  readonly file: string | undefined
}

/** The mentions outside code and comments. A relative path starts beside the file, wherever a link has led to. */
export const mentionsIn = (text: string, from: string, userHome: string | undefined): Array<Mention> =>
  Array.from(text.replace(notProse, " ").matchAll(mention), ([, given = ""]) => {
    const written = given.replace(/(?<![.,;:!?)*_])[.,;:!?)*_]+$/, "")
    const resolve = (name: string): string =>
      path.resolve(
        path.dirname(realPathOf(from)),
        name.replaceAll("\\ ", " ").replace(/^~(?=\/)/, () => userHome ?? "~")
      )
    return { written, file: [given, written].map(resolve).find((file) => statOf(file)?.isFile()) }
  })

/** The files outside the repository that the text imports. These need trust. */
export const outsideImports = (text: string, from: string, workspace: string): Array<string> =>
  mentionsIn(text, from, os.homedir())
    .flatMap(({ file }) => (file === undefined ? [] : [realPathOf(file)]))
    .filter((file) => !isInside(projectOf(workspace, os.homedir()), file))

/** Whether the sandbox hides the file, whatever the session's mode. Undefined if there is no `Shell` to ask. */
const isHiddenBySandbox = Effect.fnUntraced(function* (file: string) {
  const shell = yield* Effect.serviceOption(Shell)
  if (Option.isNone(shell)) return undefined
  const confinement = yield* (yield* Session).confinement
  const { access, hostPath } = yield* shell.value.locate(file, { ...confinement, mode: "read-only" })
  return access === "hidden" || hostPath !== file
})

/** Why `from` may not import `file`, if it may not. */
export const importRefusal = Effect.fnUntraced(function* (file: string, from: { path: string; owner: string }) {
  const { workspace } = yield* Session
  const settings = yield* Settings
  const real = realPathOf(file)
  const leaves = !isInside(projectOf(workspace, settings.userHome), real)
  const isHidden = linkGuard(workspace, settings)(real) !== undefined || ((yield* isHiddenBySandbox(real)) ?? leaves)
  if (isHidden) return `${real} is hidden from the model`
  if (from.owner === "user" || !leaves || (yield* settings.trusts(workspace, from.path, "prompts"))) return undefined
  return "it is outside the repository, which is not trusted. Run `bridle trust`, or pass --trust-workspace"
})
