// Annotations that compiled against release 0.1.
import { expect, it } from "vitest"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const program = `
import { Effect } from "effect"
import { type Jobs, JobTools, type Notices, Preset, type SessionHandle, type Sessions, Subagent } from "bridle"

export const jobs: Preset.Preset<Jobs> = Preset.make("jobs", [JobTools.plugin])
export const team: Preset.Preset<Jobs | Sessions | Notices> = Preset.make("team", [Subagent.plugin])
export const stop = (session: SessionHandle): Promise<void> => Effect.runPromise(session.cancel())
`

it("a program that spells out its presets' needs, or the result of cancel, compiles", () => {
  expect(compile(tempFolder(), { "program.ts": program })).toEqual({})
})
