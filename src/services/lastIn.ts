export type LastIn<Item, Found> = (items: ReadonlyArray<Item>) => Found | undefined

/**
 * `findLast` for a question that every step asks of a log or a history. Those only grow, so it looks at what was added
 * since it was last asked, and a step costs the same however late it is.
 */
export function lastIn<Item, Found extends Item>(matches: (item: Item) => item is Found): LastIn<Item, Found>
export function lastIn<Item>(matches: (item: Item) => boolean): LastIn<Item, Item>
export function lastIn<Item>(matches: (item: Item) => boolean): LastIn<Item, Item> {
  const known = new WeakMap<object, { readonly length: number; readonly end?: Item; readonly found?: Item }>()
  return (items) => {
    const before = known.get(items)
    const onlyGrew = before !== undefined && items[before.length - 1] === before.end
    const found = onlyGrew ? (items.slice(before.length).findLast(matches) ?? before.found) : items.findLast(matches)
    const end = items.at(-1)
    known.set(items, { length: items.length, ...(end && { end }), ...(found && { found }) })
    return found
  }
}
