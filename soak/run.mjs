// The fault runs: `npm run soak -- [NAME…] [--scale N] [--seed N]`. docs/soak.md describes them.
import * as fs from "node:fs"
import * as path from "node:path"
import { parseArgs } from "node:util"
import { startVitest } from "vitest/node"

const suffix = ".soak.ts"
const known = fs.readdirSync(import.meta.dirname).flatMap((file) => (file.endsWith(suffix) ? file.split(".", 1) : []))

const refuse = (problem) => {
  console.error(`${problem}\nUsage: npm run soak -- [${known.join("|")}]… [--scale N] [--seed N] [--only PATTERN]`)
  process.exit(2)
}

const parse = () => {
  const options = {
    scale: { type: "string", default: "1" },
    seed: { type: "string", default: "1" },
    only: { type: "string" }
  }
  try {
    return parseArgs({ options, allowPositionals: true })
  } catch (error) {
    return refuse(error.message)
  }
}

const { values, positionals } = parse()
const [scale, seed] = [Number(values.scale), Number(values.seed)]
if (!(scale > 0 && Number.isFinite(scale))) refuse("--scale must be a number above 0.")
if (!Number.isInteger(seed)) refuse("--seed must be a whole number.")
for (const name of positionals) if (!known.includes(name)) refuse(`There is no run named "${name}".`)
if (process.platform !== "linux") refuse("The fault runs need Linux.")

const vitest = await startVitest("test", [], {
  config: false,
  watch: false,
  root: path.dirname(import.meta.dirname),
  include: (positionals.length > 0 ? positionals : known).map((name) => `soak/${name}${suffix}`),
  testNamePattern: values.only,
  setupFiles: ["test/support/emptyEnvironment.ts"],
  provide: { scale, seed },
  reporters: ["verbose"],
  chaiConfig: { truncateThreshold: 3_000 },
  disableConsoleIntercept: true,
  fileParallelism: false,
  poolOptions: { forks: { execArgv: ["--expose-gc"] } },
  testTimeout: 90 * 60_000 * Math.max(1, scale)
})
await vitest.close()
