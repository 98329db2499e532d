import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as YAML from "yaml"
import { ConfigError } from "../../../services/ConfigError.js"
import { realPathOf } from "../files/fileTree.js"
import { describeError } from "../text/describeError.js"
import { readConfigFile } from "./configFile.js"

/**
 * Changes a person's YAML file, or makes it, and keeps its comments and tags. The file has either its old text or its
 * new one at all times. `edit` may throw to refuse.
 */
export const editYaml = (
  file: string,
  maxBytes: number,
  edit: (document: YAML.Document) => void
): Effect.Effect<void, ConfigError> =>
  Effect.flatMap(readConfigFile(file, maxBytes), (text = "") =>
    Effect.tryPromise({
      try: async () => {
        const document: YAML.Document = YAML.parseDocument(text)
        if (document.errors[0]) throw document.errors[0]
        if (YAML.isScalar(document.contents) && document.contents.value === null) document.contents = null
        edit(document)
        const { default: writeFileAtomic } = await import("write-file-atomic")
        await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 })
        const edited = document.toString({ lineWidth: 0 })
        await writeFileAtomic(realPathOf(file), text.includes("\r\n") ? edited.replace(/\r?\n/g, "\r\n") : edited)
      },
      catch: (error) => new ConfigError({ file, problem: `It was not changed: ${describeError(error)}` })
    })
  )

/** Puts a row in the top-level list, in place of the one with its id if there is one. Gives whether there was. */
export const putRow = (document: YAML.Document, row: { readonly id: string }): boolean => {
  const list = (document.contents ??= new YAML.YAMLSeq())
  if (!YAML.isSeq(list)) throw new Error("it is not a list of rows.")
  const old = list.items.find((item) => YAML.isMap(item) && item.get("id") === row.id)
  if (!YAML.isMap(old)) list.add(document.createNode(row))
  else {
    old.delete("disabled")
    for (const [key, value] of Object.entries(row)) old.set(key, document.createNode(value))
  }
  return old !== undefined
}

/** Adds to a key that holds a list, one value or nothing. */
export const addToList = (document: YAML.Document, at: ReadonlyArray<string>, values: ReadonlyArray<string>): void => {
  if (values.length === 0) return
  const parent = at.slice(0, -1)
  if (parent.length > 0 && document.hasIn(parent) && !document.getIn(parent)) document.deleteIn(parent)
  const old: unknown = document.getIn(at, true)
  const list = YAML.isSeq(old) ? old : new YAML.YAMLSeq()
  if (YAML.isAlias(old)) throw new Error(`${at.join(".")} is an alias. Add to it yourself.`)
  if (YAML.isScalar(old) && old.value !== null) list.add(old)
  const present = list.items.map((item) => (YAML.isScalar(item) ? item.value : item))
  for (const value of values) if (!present.includes(value)) list.add(document.createNode(value))
  document.setIn(at, list)
}
