import * as Effect from "effect/Effect"
import type { Line } from "../../chat/terminal/layout.js"
import { describeSurvey } from "./describe.js"
import type { Survey } from "./survey.js"
import { changes, recorded } from "./Trust.js"

const maxChangesNamed = 10

/** What trusting would let run and, if the workspace was trusted before, what has changed since. */
export const surveyLines = (home: string, found: Survey): Effect.Effect<Array<Line>> =>
  Effect.gen(function* () {
    const before = yield* recorded(home, found.workspace)
    const changed =
      before === undefined
        ? []
        : [...new Set([...changes(before.files, found.files), ...changes(before.prompts ?? {}, found.prompts)])]
    const named = [...changed.slice(0, maxChangesNamed), ...(changed.length > maxChangesNamed ? ["…"] : [])]
    const since: Array<Line> = [
      { text: `Changed since you trusted it: ${named.join(", ")}`.replace(/\s+/g, " "), style: "yellow" }
    ]
    return [
      {
        text: `${found.workspace} has files that run code, outside the sandbox unless it says otherwise:`,
        style: "yellow"
      },
      ...(yield* describeSurvey(found)).flatMap(({ title, runs }): Array<Line> => [
        { lead: "  ", text: title.replace(/\s+/g, " ") },
        ...runs.map((text): Line => ({ lead: "    │ ", text, fit: "exact" }))
      ]),
      ...(changed.length > 0 ? since : [])
    ]
  })
