import * as path from "node:path"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import { type Content, textOf, toContent } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import type { StoreError } from "../../services/SessionStore.js"
import { Workspace } from "../../services/Workspace.js"

const maxFiles = 20

/** The possible paths for each `@`: with and without final punctuation, which may belong to the sentence. */
const mentionsIn = (text: string): Array<Array<string>> =>
  [...text.matchAll(/(?<=^|[\s(])@(?:"([^"\n]+)"|([^\s"]+))/g)].map(([, quoted, bare = ""]) =>
    quoted === undefined ? [bare, bare.replace(/[.,;:!?)]{1,8}$/, "")] : [quoted]
  )

/**
 * The text, and then each file or image that it names with `@`. They are read with the `read` tool, so the sandbox, the
 * rules and the limits hold. An `@` that names no file is only text.
 */
export const withAttachments = (
  session: SessionHandle,
  text: string,
  userHome: string
): Effect.Effect<Array<Content>, ConfigError | StoreError, Workspace> =>
  Effect.gen(function* () {
    const workspace = yield* Workspace
    const expanded = (name: string): string => (name.startsWith("~/") ? path.join(userHome, name.slice(2)) : name)
    const isFile = (name: string): Effect.Effect<boolean> =>
      session.confinement.pipe(
        Effect.flatMap((confinement) => workspace.locate(expanded(name), confinement)),
        Effect.flatMap(workspace.stat),
        // A denied path counts as a file, so that the attempt to read it tells the person why it cannot be attached.
        Effect.match({ onSuccess: (info) => info?.kind === "file", onFailure: ({ code }) => code.endsWith("_DENIED") })
      )
    const found = yield* Effect.forEach(mentionsIn(text), (names) => Effect.findFirst(names, isFile))
    const names = [...new Set(found.flatMap((name) => (name._tag === "Some" ? name.value : [])))]
    if (names.length > maxFiles) {
      return yield* new ConfigError({
        problem: `A prompt can attach ${maxFiles} files, and this one names ${names.length}.`
      })
    }

    const content = [...toContent(text)]
    for (const name of names) {
      const read = yield* session.callTool("read", { file_path: expanded(name) }, { caller: "chat" })
      const said = textOf(read.content)
      if (read.isError) return yield* new ConfigError({ problem: `@${name}: ${said.replace(/^Error: /, "")}` })
      content.push(
        ...toContent(`\n\n<attached path=${JSON.stringify(name)}>\n${said}\n</attached>`),
        ...read.content.filter(({ type }) => type === "image")
      )
    }
    return content
  })
