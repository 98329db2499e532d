import type { JsonObject } from "../../../services/Message.js"
import { lifetimeOf } from "../pages.js"

const cachedMethods = ["resources/read", "resources/list", "resources/templates/list"]
const maxEntries = 64
const maxLength = 256 * 1024

/** Resources, for as long as a modern server says that they keep. It belongs to one connection, and so to one login. */
export class ResourceCache {
  #entries = new Map<string, { readonly json: string; readonly until: number }>()

  /** The kept result, if there is one, and the means to keep a new one. */
  lookUp(
    method: string,
    params: JsonObject,
    now: number
  ): { readonly found?: JsonObject; readonly keep?: (result: JsonObject) => void } {
    if (!cachedMethods.includes(method)) return {}
    const key = JSON.stringify([method, params])
    // A read that was under way when the cache was cleared is kept in the map that was thrown away.
    const entries = this.#entries
    const kept = entries.get(key)
    if (kept !== undefined && now < kept.until) return { found: JSON.parse(kept.json) }
    return {
      keep: (result) => {
        const lifetime = lifetimeOf(result) ?? 0
        const json = lifetime > 0 ? JSON.stringify(result) : undefined
        entries.delete(key)
        if (json === undefined || json.length > maxLength) return
        entries.set(key, { json, until: now + lifetime })
        const [oldest = key] = entries.keys()
        if (entries.size > maxEntries) entries.delete(oldest)
      }
    }
  }

  clear(): void {
    this.#entries = new Map()
  }
}
