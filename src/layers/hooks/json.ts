import { createHash } from "node:crypto"
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../services/Message.js"

export const asObject = (value: unknown): JsonObject => (Predicate.isRecord(value) ? value : {})

export const asString = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined)

export const asList = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

export const parseObject = (text: string): JsonObject | undefined => {
  try {
    const value: unknown = JSON.parse(text)
    return Predicate.isRecord(value) ? value : undefined
  } catch {
    return undefined
  }
}

export const withoutNullish = (object: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => Predicate.isNotNullable(value)))

/** The text in a list of MCP content blocks. */
export const textOfBlocks = (blocks: ReadonlyArray<unknown>): string =>
  blocks.flatMap((block) => asString(asObject(block)["text"]) ?? []).join("\n")

/** An id in the form of a UUID that is the same whenever these parts are, so also after a resume. */
export const stableId = (...parts: ReadonlyArray<string | number>): string =>
  createHash("sha256")
    .update(parts.join("/"))
    .digest("hex")
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*$/, "$1-$2-8$3-8$4-$5")

export const words = (text: string): Array<string> => text.trim().split(/\s+/)
