import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"

it("fails, and says why, when a command can never go on", async () => {
  const world = makeWorld({
    "home/.bridle/profile.yml": "plugins: [{ name: ./stuck.mjs }]",
    "home/.bridle/stuck.mjs": `import { Plugin } from "bridle"
      import * as Effect from "effect/Effect"
      import * as Layer from "effect/Layer"
      export default Plugin.make({ name: "stuck", standing: Layer.effectDiscard(Effect.async(() => {})) })`
  })
  const result = await world.bridle(["run", ...modelFlags(await chatServer()), "Go."])
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("can never happen") })
})
