// No test may pick up a key, a base URL or an agent's config from the machine that it runs on.
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { afterAll } from "vitest"

const kept = /^(PATH|CI|TMPDIR|NODE_ENV|VITEST.*)$/
for (const name of Object.keys(process.env)) if (!kept.test(name)) delete process.env[name]

const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bridle-test-home-")))
Object.assign(process.env, { HOME: home, LANG: "C.UTF-8" })
afterAll(() => fs.rmSync(home, { recursive: true, force: true }))
