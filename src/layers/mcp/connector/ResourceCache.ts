import type { JsonObject } from "../../../services/Message.js"
import { lifetimeOf } from "../pages.js"

const cachedMethods = ["resources/read", "resources/list", "resources/templates/list"]
const maxEntries = 64
const maxLength = 256 * 1024

/** Caches resources for as long as a modern server allows. Each connection, and so each login, has its own cache. */
export class ResourceCache {
  #entries = new Map<string, { readonly json: string; readonly until: number }>()

  /** Gives the cached result, if there is one, or else a function that caches a new one. */
  lookUp(
    method: string,
    params: JsonObject,
    now: number
  ): { readonly found?: JsonObject; readonly keep?: (result: JsonObject) => void } {
    if (!cachedMethods.includes(method)) return {}
    const key = JSON.stringify([method, params])
    // Hold on to this map: if the cache is cleared during the read, the stale result goes into the discarded map.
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
