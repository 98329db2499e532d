import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as FileAttachments from "../../../../src/layers/store/attachments/FileAttachments.js"
import * as MemoryAttachments from "../../../../src/layers/store/attachments/MemoryAttachments.js"
import { tempFolder } from "../../../support/files.js"
import { attachmentsContract, codeOf, png, using } from "./contract.js"

describe("in memory", () => attachmentsContract(MemoryAttachments.layer))

describe("on disk", () => {
  attachmentsContract(Layer.suspend(() => FileAttachments.layer(tempFolder())))

  it.live("keeps an image for its owner alone, notices a changed one, and mends it on the next save", () => {
    const home = tempFolder()
    return using(FileAttachments.layer(home), ({ save, read }) =>
      Effect.gen(function* () {
        const { attachmentId } = yield* save({ bytes: png() })
        const file = path.join(home, "attachments/v1", attachmentId.slice(7, 9), attachmentId.slice(7))
        expect([file, path.dirname(file)].map((made) => fs.statSync(made).mode & 0o777)).toEqual([0o600, 0o700])
        fs.writeFileSync(file, png("others"))
        expect(yield* codeOf(read(attachmentId))).toBe("ATTACHMENT_CORRUPT")
        yield* save({ bytes: png() })
        expect(yield* codeOf(read(attachmentId))).toBe("succeeded")
      })
    )
  })

  it.live("reports a folder that cannot be made", () =>
    using(FileAttachments.layer(tempFolder({ attachments: "a file" })), ({ save }) =>
      Effect.map(codeOf(save({ bytes: png() })), (code) => expect(code).toBe("ATTACHMENT_WRITE_FAILED"))
    )
  )
})
