import type { ModelRequest, ToolSpec } from "../../../services/Models.js"

interface Entry<Head> extends Omit<ModelRequest, "messages"> {
  readonly head: Head
}

const fits = (entry: Entry<unknown> | undefined, { system, tools, maxOutputTokens }: ModelRequest): boolean =>
  entry?.system === system &&
  entry.maxOutputTokens === maxOutputTokens &&
  (entry.tools === tools ||
    (entry.tools.length === tools.length && entry.tools.every((tool, index) => tool === tools[index])))

/** Keeps what is made from all of a request but its messages, which seldom changes from one step to the next. */
export class HeadCache<Head> {
  readonly #byTools = new WeakMap<ReadonlyArray<ToolSpec>, Entry<Head>>()
  /** Sessions of one preset list the same tools, so a new one can mostly share this. */
  #latest: Entry<Head> | undefined

  get(request: ModelRequest, make: (request: ModelRequest) => Head): Head {
    const { system, tools, maxOutputTokens } = request
    const known = [this.#byTools.get(tools), this.#latest].find((entry) => fits(entry, request))
    this.#latest = known ?? { system, tools, maxOutputTokens, head: make(request) }
    this.#byTools.set(tools, this.#latest)
    return this.#latest.head
  }
}
