import { expect, it } from "vitest"
import { makeWorld } from "../support/cli.js"
import type { Body } from "../support/modelServer.js"
import { eventually, startServers } from "../support/servers.js"

const profile = `
preset: plain
schedules:
  - { id: yearly, cron: "0 9 1 1 *", timezone: Europe/Berlin, session: { workspace: workspace, prompt: Report. } }`

it("lists a profile's schedules, and fires one for the server, from the CLI or the API", async () => {
  const { bridle, api } = await startServers({ profile, script: () => "Done." })
  expect((await bridle("schedules", "list")).stdout).toMatch(/yearly +0 9 1 1 \* +Europe\/Berlin +\d+-01-01 09:00:00/)
  expect((await api("/schedules"))[0].next.map((time: number) => new Date(time).getUTCHours())).toEqual([8, 8, 8])
  const completes = (id: string) =>
    eventually(async () =>
      expect(await api(`/deliveries/${encodeURIComponent(id)}`)).toMatchObject({
        status: "completed",
        kind: "schedule"
      })
    )
  await completes((await bridle("schedules", "run", "yearly")).stdout.trim())
  await completes((await api("/schedules/yearly/run", {})).delivery)
  expect((await api("/sessions")).sessions.map(({ title }: Body) => title)).toEqual(["yearly", "yearly"])
})

it("names the line of a schedule that is wrong", async () => {
  const world = makeWorld({ "home/.bridle/profile.yml": profile.replace("0 9 1 1 *", "0 25 * * *") })
  expect(await world.bridle(["schedules", "list"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/profile\.yml:4.*cron.*25/s)
  })
})
