// Has the build in dist/ write one of everything that it stores, into a sample that holds only its config files.
// Usage: node scripts/samples/record.mjs test/samples/VERSION URL-OF-AN-EMPTY-POSTGRESQL-DATABASE
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { Effect, Layer, Redacted } from "effect"
import { ClusterLive, DatabaseLive } from "../../dist/cluster.js"
import { makeLoginStore } from "../../dist/layers/mcp/oauth/LoginStore.js"
import { remember } from "../../dist/programs/chat/history.js"
import * as InboxLive from "../../dist/layers/gateway/Inbox.js"
import { recordDeliveries } from "./deliveries.mjs"
import { describeSessions, placeholder, sampleHost } from "./describe.mjs"
import { recordSessions } from "./sessions.mjs"
import { recordWaiting } from "./waiting.mjs"

const [sample, database] = process.argv.slice(2)
if (database === undefined) throw new Error("Give the sample's folder, and the URL of an empty database.")
if (fs.existsSync(path.join(sample, "expected.json"))) throw new Error(`${sample} is recorded. Start a new folder.`)

const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bridle-sample-")))
const [home, workspace] = ["home", "workspace"].map((folder) => path.join(root, folder))
fs.cpSync(sample, root, { recursive: true })

const env = { PATH: process.env.PATH, HOME: path.join(root, "user"), BRIDLE_HOME: home }
const run = (program, ...args) => execFileSync(program, args, { cwd: workspace, env, encoding: "utf8" })
const bridle = (...args) => run(process.execPath, path.join(import.meta.dirname, "../../dist/cli/bridle.cjs"), ...args)

const grant = {
  issuer: "https://login.example.com",
  resource: "https://docs.example.com/mcp",
  clientId: "sample-client",
  clientSecret: Redacted.make("sample-secret"),
  clientAuthMethod: "client_secret_post",
  accessToken: Redacted.make("sample-access"),
  refreshToken: Redacted.make("sample-refresh")
}

await Effect.gen(function* () {
  yield* recordSessions(root)
  yield* recordWaiting(root)
  yield* recordDeliveries(home)
  yield* (yield* makeLoginStore(home)).update(grant.resource, () => Effect.succeed({ grant, scopes: ["read"] }))
  for (const prompt of ["First.", "Second,\non two lines."]) yield* remember({ home, workspace }, prompt)
  const overrides = [DatabaseLive.layer(Redacted.make(database)), InboxLive.layer()]
  yield* Effect.scoped(Layer.build(Layer.provide(ClusterLive.layer(), sampleHost(root, overrides))))
}).pipe(Effect.runPromise)
bridle("trust")
bridle("sessions", "import", "--database", database)

const save = (name, content) => {
  const file = path.join(sample, name)
  fs.mkdirSync(path.dirname(file), { recursive: true })
  fs.writeFileSync(file, typeof content === "string" ? content.replaceAll(root, placeholder) : content)
}

// These two are named by a digest of the workspace's path, which a test gives them again.
for (const folder of ["trust", "history"]) {
  const [name] = fs.readdirSync(path.join(home, folder))
  save(`home/${folder}/WORKSPACE.json`, fs.readFileSync(path.join(home, folder, name), "utf8"))
}
for (const name of fs.readdirSync(path.join(home, "sessions"))) {
  save(`home/sessions/${name}`, fs.readFileSync(path.join(home, "sessions", name), "utf8"))
}
for (const folder of ["attachments", "mcp-logins"]) {
  fs.cpSync(path.join(home, folder), path.join(sample, "home", folder), { recursive: true })
}
const [shadow] = fs.readdirSync(path.join(home, "checkpoints"))
fs.cpSync(path.join(home, "checkpoints", shadow), path.join(sample, "home/checkpoints/SHADOW"), { recursive: true })
run("sqlite3", path.join(home, "webhooks.db"), "PRAGMA wal_checkpoint(TRUNCATE)")
save("home/webhooks.db", fs.readFileSync(path.join(home, "webhooks.db")))

// Without this machine's address, or the lines that only this version of PostgreSQL reads.
const transient = ["bridle_cluster_runners", "bridle_cluster_locks", "bridle_overviews"]
const dump = run("pg_dump", "--no-owner", ...transient.map((table) => `--exclude-table-data=${table}`), database)
save("postgres.sql", dump.replace(/^(--|SET |\\(un)?restrict ).*\n/gm, "").replace(/\n{3,}/g, "\n\n"))

const deliveries = JSON.parse(bridle("webhooks", "list", "--json"))
const sessions = await Effect.runPromise(Effect.provide(describeSessions, sampleHost(root)))
save("expected.json", `${JSON.stringify({ sessions, deliveries }, null, 2)}\n`)
fs.rmSync(root, { recursive: true })
