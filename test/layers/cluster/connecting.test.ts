import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import * as net from "node:net"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { Notices } from "../../../src/index.js"
import { connect } from "../../../src/layers/cluster/postgres.js"
import { initdb, startPostgres } from "../../support/postgres.js"
import { systemProgram } from "../../support/systemProgram.js"

const pgbouncer = systemProgram("pgbouncer", "apt-get install pgbouncer", ["/usr/sbin"])
const openssl = systemProgram("openssl", "apt-get install openssl")

/** Runs a query in a transaction, and gives its first row and the warnings. */
const ask = (url: string, query: string) => {
  const warnings: Array<string> = []
  return Effect.flatMap(connect(Redacted.make(url)), (sql) => sql.withTransaction(sql.unsafe(query))).pipe(
    Effect.map(([row]) => ({ ...row, warnings })),
    Effect.provideService(Notices, { report: ({ text }) => Effect.sync(() => void warnings.push(text)) }),
    Effect.scoped,
    Effect.runPromise
  )
}

describe.skipIf(!initdb)("PostgreSQL", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  let url: string
  beforeAll(async () => {
    postgres = await startPostgres()
    url = await postgres.newDatabase()
  })
  afterAll(() => postgres.remove())

  it.skipIf(!openssl)(
    "with a private certificate is reached as psql would, and a warning says what that means",
    async () => {
      const { data_directory: data } = await ask(url, "SHOW data_directory")
      const { uid, gid } = fs.statSync(data)
      const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout server.key -out server.crt"
      execFileSync(openssl, request.split(" "), { cwd: data, uid, gid, stdio: "ignore" })
      fs.appendFileSync(path.join(data, "postgresql.conf"), "ssl = on\n")
      await postgres.stop()
      await postgres.start()

      const withMode = (mode: string) =>
        ask(`${url}?sslmode=${mode}`, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
      expect(await withMode("require")).toEqual({ ssl: true, warnings: [expect.stringContaining("not verified")] })
      expect(await withMode("require&uselibpqcompat=true")).toEqual({ ssl: true, warnings: [] })
      expect(await withMode(`verify-ca&sslrootcert=${data}/server.crt`)).toEqual({ ssl: true, warnings: [] })
      for (const mode of ["verify-full", "verify-ca"]) await expect(withMode(mode)).rejects.toThrow("certificate")
    }
  )

  it.skipIf(!pgbouncer)("behind PgBouncer still limits a transaction that is left open", async () => {
    const probe = net.createServer().listen(0, "127.0.0.1")
    await once(probe, "listening")
    const { port } = probe.address() as net.AddressInfo
    await once(probe.close(), "close")
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-test-pgbouncer-"))
    fs.chmodSync(folder, 0o755)
    const direct = new URL(url)
    const settings = `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = session`
    const file = path.join(folder, "pgbouncer.ini")
    fs.writeFileSync(
      file,
      `[databases]\n* = host=127.0.0.1 port=${direct.port} user=bridle\n[pgbouncer]\n${settings}\n`
    )
    const pooler = spawn(pgbouncer, [...(process.getuid?.() === 0 ? ["-u", "nobody"] : []), file])
    onTestFinished(() => {
      pooler.kill("SIGKILL")
      fs.rmSync(folder, { recursive: true })
    })
    await new Promise((resolve, reject) => {
      pooler.stderr.on("data", (text) => String(text).includes("process up") && resolve(undefined))
      pooler.on("exit", () => reject(new Error("PgBouncer ended.")))
    })

    const setting = await ask(url.replace(direct.port, String(port)), "SHOW idle_in_transaction_session_timeout")
    expect(setting).toMatchObject({ idle_in_transaction_session_timeout: "5s" })
  })
})
