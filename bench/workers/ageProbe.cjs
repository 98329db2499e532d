// Loaded into a server. Each message gets its CPU time and resident size, and since the last message its peak size,
// its longest stall, and how often it has opened a log. Peaks and stalls are sampled from the message "watch" on.
const fs = require("node:fs")
const { syncBuiltinESMExports } = require("node:module")

const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000
/** The main thread's alone, since the collector's threads hold nothing up. */
const threadMs = () => Number(fs.readFileSync("/proc/thread-self/schedstat", "latin1").split(" ")[0]) / 1e6
const megabytes = () => process.memoryUsage.rss() / 1e6

let [peak, stall, opened, last] = [0, 0, 0, undefined]
let timer
const tick = () => {
  const now = threadMs()
  ;[stall, last, peak] = [Math.max(stall, now - (last ?? now)), now, Math.max(peak, megabytes())]
}

for (const [owner, name] of [
  [fs, "openSync"],
  [fs.promises, "open"],
  [fs.promises, "readFile"]
]) {
  const original = owner[name]
  owner[name] = (file, ...rest) => {
    if (String(file).endsWith(".jsonl")) opened++
    return original(file, ...rest)
  }
}
syncBuiltinESMExports()

process.on("message", (message) => {
  if (message === "watch") timer ??= setInterval(tick, 1)
  process.send({ cpu: cpuMs(), size: megabytes(), peak, stall, opened })
  ;[peak, stall, opened] = [0, 0, 0]
})
process.on("disconnect", () => process.exit())
