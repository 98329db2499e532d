import * as Effect from "effect/Effect"
import type { Line } from "../../chat/terminal/layout.js"
import { describeSurvey } from "./describe.js"
import type { Survey } from "./survey.js"
import { changes, recorded } from "./Trust.js"

const maxChangesNamed = 10

const naming = (title: string, files: ReadonlyArray<string>): Array<Line> => {
  const named = [...files.slice(0, maxChangesNamed), ...(files.length > maxChangesNamed ? ["…"] : [])]
  return files.length === 0 ? [] : [{ text: `${title}: ${named.join(", ")}`.replace(/\s+/g, " "), style: "yellow" }]
}

/** What trusting would let run and, if the workspace was trusted before, what has changed since. */
export const surveyLines = (home: string, found: Survey): Effect.Effect<Array<Line>> =>
  Effect.gen(function* () {
    const before = yield* recorded(home, found.workspace)
    const changed =
      before === undefined
        ? []
        : [
            ...new Set([
              ...changes(before.files, found.files),
              ...changes(before.prompts ?? found.prompts, found.prompts)
            ])
          ]
    // A record of release 0.1 has no digests of these, so nobody can say whether they changed.
    const uncovered = before !== undefined && before.prompts === undefined ? Object.keys(found.prompts).sort() : []
    return [
      {
        text: `${found.workspace} has files that run code, outside the sandbox unless it says otherwise:`,
        style: "yellow"
      },
      ...(yield* describeSurvey(found)).flatMap(({ title, runs }): Array<Line> => [
        { lead: "  ", text: title.replace(/\s+/g, " ") },
        ...runs.map((text): Line => ({ lead: "    │ ", text, fit: "exact" }))
      ]),
      ...naming("Changed since you trusted it", changed),
      ...naming("Not covered by the trust that Bridle 0.1 stored", uncovered)
    ]
  })
