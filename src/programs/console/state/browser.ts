// What the console keeps in the address bar and in the browser's storage.
import { useSyncExternalStore } from "react"

const subscribeTo =
  (...types: ReadonlyArray<string>) =>
  (changed: () => void): (() => void) => {
    const listening = new AbortController()
    for (const type of types) addEventListener(type, changed, { signal: listening.signal })
    return () => listening.abort()
  }

const onStorage = subscribeTo("storage")
const onHash = subscribeTo("hashchange")
const onVisibility = subscribeTo("visibilitychange")

export const store = (key: string, value: string | undefined): void => {
  if (value === undefined) localStorage.removeItem(`bridle:${key}`)
  else localStorage.setItem(`bridle:${key}`, value)
  // The browser tells only the other tabs.
  dispatchEvent(new Event("storage"))
}

/** The same in every tab. */
export const useStored = (key: "token" | "theme"): string | undefined =>
  useSyncExternalStore(onStorage, () => localStorage.getItem(`bridle:${key}`) ?? undefined)

export const useVisible = (): boolean => useSyncExternalStore(onVisibility, () => !document.hidden)

/** The parts of `#/sessions/ID`. */
export const useRoute = (): ReadonlyArray<string> =>
  useSyncExternalStore(onHash, () => location.hash)
    .split("/")
    .slice(1)

export const sessionLink = (id: string): string => `#/sessions/${id}`

export const go = (link: string): void => void (location.hash = link)

/** The token in a link that the server printed. */
export const tokenIn = (link: string): string | undefined =>
  new URLSearchParams(/#(token=.*)/.exec(link)?.[1]).get("token") ?? undefined

/** Moves a token from the address bar to storage, now and whenever a link is pasted there. */
export const keepTokens = (): void => {
  const take = (before = ""): void => {
    const token = tokenIn(location.hash)
    if (token === undefined) return
    history.replaceState(null, "", before || "#/")
    store("token", token)
  }
  take()
  addEventListener("hashchange", ({ oldURL }) => take(new URL(oldURL).hash))
}
