import { serviceName } from "../../../services/Lifetime.js"

/** The realm of each isolated service name, as one row sees it. Any other service is in the root realm. */
export type RealmView = Readonly<Record<string, string>>

export const rootRealm = ""

/** `isolate` and `inject` name a service by its whole key or its last segment, in either case. */
export const namesService = (name: string, key: string): boolean =>
  name === key || name.toLowerCase() === serviceName(key).toLowerCase()

export const realmOf = (view: RealmView, key: string): string =>
  Object.entries(view).find(([name]) => namesService(name, key))?.[1] ?? rootRealm

export interface Provided {
  readonly realm: string
  readonly key: string
  readonly service: unknown
  /** The label of the row that provides it. */
  readonly by: string
}

export const visibleIn = <P extends Pick<Provided, "realm" | "key">>(
  view: RealmView,
  all: ReadonlyArray<P>
): Array<P> => all.filter(({ realm, key }) => realm === realmOf(view, key))

export const entriesIn = (view: RealmView, all: ReadonlyArray<Provided>): Array<[string, unknown]> =>
  visibleIn(view, all).map(({ key, service }) => [key, service])
