import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { decodeOutside } from "../../services/decoding.js"
import type { ConfigError } from "../../services/ConfigError.js"
import type { Metadata } from "../../services/Preset.js"
import { didYouMean } from "../shared/text/suggest.js"
import type { YamlDocument } from "../shared/config/yamlFile.js"
import type { Findings } from "./Findings.js"
import { isMap } from "./writtenRows.js"

export const metadataFiles: ReadonlyArray<string> = ["preset.yml", "preset.metadata.yml"]

export interface FolderMetadata extends Metadata {
  /** The id after `extends`, and a function that makes an error pointing at that line. */
  readonly parent: { readonly id: string; readonly refuse: (problem: string) => ConfigError } | undefined
}

/** YAML reads `name: 2024` as a number, and a person means the text. */
const Text = Schema.transform(Schema.Union(Schema.String, Schema.Number), Schema.String, {
  decode: (value) => String(value).trim(),
  encode: (text) => text
})

const Order = Schema.compose(Schema.Union(Schema.Number, Schema.NumberFromString), Schema.Finite)

const keys = ["name", "description", "order", "model", "extends"]

/** What a folder's metadata files say. If it has both, they must not disagree. */
export const readMetadata = (
  folder: string,
  read: (file: string) => Effect.Effect<YamlDocument | undefined, ConfigError>,
  findings: Findings
): Effect.Effect<FolderMetadata> =>
  Effect.gen(function* () {
    const given = new Map<string, { readonly value: unknown; readonly document: YamlDocument }>()
    for (const file of metadataFiles) {
      const document = yield* findings.attempt(read(path.join(folder, file)))
      if (document === undefined || document.value === null) continue
      if (!isMap(document.value)) {
        findings.fault(document.errorAt([], `Expected a map with any of the keys ${keys.join(", ")}.`))
        continue
      }
      for (const [key, value] of Object.entries(document.value)) {
        if (!keys.includes(key)) {
          findings.warnings.push(document.errorAt([key], `This key is not used.${didYouMean(key, keys)}`).message)
        } else if (given.has(key) && given.get(key)?.value !== value) {
          findings.fault(document.errorAt([key], "preset.yml says something else. Keep one of the two files."))
        } else if (value !== null && value !== "") given.set(key, { value, document })
      }
    }

    const field = <A, I>(key: string, schema: Schema.Schema<A, I>, expected: string): A | undefined => {
      const entry = given.get(key)
      if (entry === undefined) return undefined
      return Either.getOrElse(decodeOutside(schema)(entry.value), () =>
        findings.fault(entry.document.errorAt([key], `Expected ${expected}.`))
      )
    }
    const id = field("extends", Text, "the id of one preset")
    const source = given.get("extends")?.document
    return {
      name: field("name", Text, "text") || undefined,
      description: field("description", Text, "text") || undefined,
      order: field("order", Order, "a number"),
      model: field("model", Text, "a model's name, such as deepseek/deepseek-flash") || undefined,
      parent: id && source ? { id, refuse: (problem) => source.errorAt(["extends"], problem) } : undefined
    }
  })
