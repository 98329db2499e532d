import { useMemo, useSyncExternalStore } from "react"
import { useConnection } from "./connection.js"
import { decodeSlot, type KeptSlot } from "./Kept.js"

/** The value, and a function that changes some of its fields. */
export const useKept = <A extends object>(slot: KeptSlot<A>): readonly [A, (change: Partial<A>) => void] => {
  const { kept } = useConnection()
  const json = useSyncExternalStore(kept.subscribe, () => kept.json(slot.key))
  return [decodeSlot(slot, json), (change) => kept.update(slot, (before) => ({ ...before, ...change }))]
}

/** Every value whose key begins with `start`. */
export const useKeptUnder = <A>(start: string, kind: Omit<KeptSlot<A>, "key">): ReadonlyArray<A> => {
  const { kept } = useConnection()
  const lines = useSyncExternalStore(kept.subscribe, () => kept.under(start).join("\n"))
  return useMemo(() => (lines === "" ? [] : lines.split("\n").map((json) => decodeSlot(kind, json))), [lines, kind])
}
