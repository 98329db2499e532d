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
  // The browser sends `storage` events only to other tabs, so send one to this tab too.
  dispatchEvent(new Event("storage"))
}

/** A stored setting, which is the same in every tab. */
export const useStored = (key: "token" | "theme" | "notify"): string | undefined =>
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

/** Takes a token out of the address bar, now and whenever a link is pasted there. Gives the function that ends that. */
export const takeTokens = (offer: (token: string) => void): (() => void) => {
  const take = (before = ""): void => {
    const token = tokenIn(location.hash)
    if (token === undefined) return
    history.replaceState(null, "", before || "#/")
    dispatchEvent(new Event("hashchange"))
    offer(token)
  }
  take()
  const listening = new AbortController()
  addEventListener("hashchange", ({ oldURL }) => oldURL && take(new URL(oldURL).hash), { signal: listening.signal })
  return () => listening.abort()
}

/** Moves the focus when the element that had it goes away. On a phone it avoids the field, so no keyboard opens. */
export const restoreFocus = (): void => {
  const field = matchMedia("(hover: hover)").matches ? document.querySelector<HTMLElement>(".composer textarea") : null
  ;(field ?? document.querySelector("main"))?.focus({ preventScroll: true })
}
