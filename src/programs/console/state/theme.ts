import { useSyncExternalStore } from "react"
import { useStored } from "./browser.js"

const prefersDark = (): MediaQueryList => matchMedia("(prefers-color-scheme: dark)")

const onSystemChange = (changed: () => void): (() => void) => {
  const query = prefersDark()
  query.addEventListener("change", changed)
  return () => query.removeEventListener("change", changed)
}

/** The person's choice, else the system's. */
export const useScheme = (): "light" | "dark" => {
  const system = useSyncExternalStore(onSystemChange, () => (prefersDark().matches ? "dark" : "light"))
  const chosen = useStored("theme")
  return chosen === "light" || chosen === "dark" ? chosen : system
}
