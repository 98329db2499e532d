import { createHash } from "node:crypto"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { AttachmentError, Attachments, type AttachmentsService } from "../../../services/Attachments.js"
import { Settings } from "../../../services/Settings.js"
import { errorCode } from "../../shared/config/configFile.js"
import { describeError } from "../../shared/text/describeError.js"
import { admit, digestOf, notFound, verify } from "./admit.js"

const make = (folder: string, maxBytes: number): AttachmentsService => {
  const fileOf = (id: string): Effect.Effect<string, AttachmentError> =>
    Effect.map(digestOf(id), (digest) => path.join(folder, digest.slice(0, 2), digest))

  /** Saving an image again mends a damaged copy. */
  const write = async (file: string, bytes: Uint8Array): Promise<void> => {
    const kept = await fs.readFile(file).catch(() => undefined)
    if (kept?.equals(bytes)) return
    await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 })
    const draft = `${file}.${crypto.randomUUID()}.new`
    try {
      await fs.writeFile(draft, bytes, { mode: 0o600, flush: true })
      await fs.rename(draft, file)
    } finally {
      await fs.rm(draft, { force: true })
    }
  }

  const failure = (code: AttachmentError["code"], what: string, cause: unknown): AttachmentError =>
    new AttachmentError({ code, message: `The image cannot be ${what}: ${describeError(cause)}`, cause })

  /** The path of a file beside the image that records one owner's name. */
  const markOf = (id: string, owner: string): Effect.Effect<string, AttachmentError> =>
    Effect.map(fileOf(id), (file) => `${file}.${createHash("sha256").update(owner).digest("hex")}.owner`)

  return {
    owners: {
      add: (id, owner) =>
        Effect.flatMap(markOf(id, owner), (mark) =>
          Effect.tryPromise({
            try: () => write(mark, Buffer.from(owner)),
            catch: (cause) => failure("ATTACHMENT_WRITE_FAILED", `saved in ${folder}`, cause)
          })
        ),
      has: (id, owner) => Effect.map(markOf(id, owner), existsSync)
    },
    save: (image) =>
      Effect.tap(admit(image, maxBytes), ({ attachmentId }) =>
        Effect.flatMap(fileOf(attachmentId), (file) =>
          Effect.tryPromise({
            try: () => write(file, image.bytes),
            catch: (cause) => failure("ATTACHMENT_WRITE_FAILED", `saved in ${folder}`, cause)
          })
        )
      ),
    remove: (id) =>
      Effect.flatMap(fileOf(id), (file) =>
        Effect.tryPromise({
          try: async () => {
            const [dir, name] = [path.dirname(file), path.basename(file)]
            const names = existsSync(dir) ? await fs.readdir(dir) : []
            // Remove the image and its `.owner` files.
            for (const each of names)
              if (each === name || (each.startsWith(name) && each.endsWith(".owner")))
                await fs.rm(path.join(dir, each), { force: true })
          },
          catch: (cause) => failure("ATTACHMENT_WRITE_FAILED", `removed from ${folder}`, cause)
        })
      ),
    read: (id) =>
      Effect.flatMap(fileOf(id), (file) =>
        Effect.tryPromise({
          try: () => fs.readFile(file),
          catch: (cause) =>
            errorCode(cause) === "ENOENT" ? notFound(id) : failure("ATTACHMENT_READ_FAILED", `read from ${file}`, cause)
        }).pipe(Effect.flatMap((bytes) => verify(id, bytes, file)))
      )
  }
}

const folderIn = (home: string): string => path.resolve(home, "attachments", "v1")

const filesIn = (home: string): ReadonlyArray<string> =>
  existsSync(folderIn(home)) ? readdirSync(folderIn(home), { recursive: true, encoding: "utf8" }) : []

/** Who has each image that is stored under `home`. */
export const ownersIn = (home: string): ReadonlyArray<{ readonly id: string; readonly owner: string }> =>
  filesIn(home)
    .filter((file) => file.endsWith(".owner"))
    .map((file) => ({
      id: `sha256:${path.basename(file).slice(0, 64)}`,
      owner: readFileSync(path.join(folderIn(home), file), "utf8")
    }))

/** The id of every image that is stored under `home`. */
export const idsIn = (home: string): ReadonlyArray<string> =>
  filesIn(home)
    .map((file) => path.basename(file))
    .filter((name) => /^[0-9a-f]{64}$/.test(name))
    .map((digest) => `sha256:${digest}`)

/** One file for each image, named by its SHA-256, under `<home>/attachments/v1`. */
export const layer = (home: string): Layer.Layer<Attachments, never, Settings> =>
  Layer.effect(
    Attachments,
    Effect.map(Settings, ({ limits }) => make(folderIn(home), limits.imageBytes))
  )
