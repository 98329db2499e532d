// The cases and rows for cost that must not grow with a home's age.
import { worker } from "./measure.mjs"

export const ageCases = (baseURL) => ({
  "age-sessions/small": () => worker("ageSessions", { baseURL, sessions: 1000 }),
  "age-sessions/large": () => worker("ageSessions", { baseURL, sessions: 50_000 }),
  "age-log/small": () => worker("ageLog", { baseURL, megabytes: 10 }),
  "age-log/large": () => worker("ageLog", { baseURL, megabytes: 100 }),
  "age-readers/unloaded": () => worker("ageLog", { baseURL, megabytes: 100, readers: true }),
  "age-readers/loaded": () => worker("ageLog", { baseURL, megabytes: 100, readers: true, loaded: true })
})

const bySize = { ours: "large", against: ["small"] }
const alone = (ours) => ({ ours, against: [] })

export const ageRows = (row) => [
  row("The first page of 50,000 sessions and of 1,000: CPU", "age-sessions", "firstPage", "ms", 1.5, bySize),
  row("`bridle run --continue` among them: CPU", "age-sessions", "continued", "ms", 1.5, bySize),
  row("`bridle run --resume ID` among them: CPU", "age-sessions", "resumed", "ms", 1.5, bySize),
  row("Describing a session with a log of 100 MB and of 10 MB: CPU", "age-log", "describe", "ms", 1.5, bySize),
  row("Reading its last 200 events: CPU", "age-log", "latestPage", "ms", 1.5, bySize),
  row("Ten readers of 100 MB from the start: memory above idle", "age-readers", "memory", "MB", 150, alone("unloaded")),
  row("Their longest stall: CPU", "age-readers", "stall", "ms", 100, alone("unloaded")),
  row("The same with the session loaded: memory above idle", "age-readers", "memory", "MB", 150, alone("loaded")),
  row("Their longest stall: CPU", "age-readers", "stall", "ms", 100, alone("loaded")),
  row("Five idle readers for 12 s: the log is opened", "age-readers", "opened", "times", 0, alone("unloaded"))
]
