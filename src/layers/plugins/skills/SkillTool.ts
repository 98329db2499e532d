import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import type { Skill } from "../../../services/Skill.js"
import * as Tool from "../../../services/Tool.js"
import { settledSection } from "../../shared/log/settledSection.js"
import { oneLine } from "../../shared/text/clip.js"
import { didYouMean } from "../../shared/text/suggest.js"
import { skillNames } from "../../shared/tools/otherNames.js"
import { afterCompaction, loadedByModel } from "./inUse.js"

const Config = Schema.Struct({
  /** For all descriptions together. Past it, each is shortened. */
  maxListChars: Schema.optionalWith(Schema.Int.pipe(Schema.positive()), { default: () => 16_000 })
})

const available: Effect.Effect<Array<Skill>, never, Session> = Effect.gen(function* () {
  const lists = yield* (yield* Session).emit("skill/list", undefined)
  const byName = new Map(lists.flat().map((skill) => [skill.name, skill]))
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1))
})

const listing = (skills: ReadonlyArray<Skill>, maxChars: number): string => {
  if (skills.length === 0) return ""
  const total = skills.reduce((sum, { description }) => sum + description.length, 0)
  const each = total <= maxChars ? maxChars : Math.ceil(maxChars / skills.length)
  return [
    "# Skills",
    "When a task fits one of these, call skill with its name before you start, and follow what it returns.",
    ...skills.map(({ name, description }) => `- ${name}: ${oneLine(description, each)}`)
  ].join("\n")
}

/** Finds a skill by its exact name only, since that is the name which a rule such as `skill(deploy)` has judged. */
const find = (skills: ReadonlyArray<Skill>, asked: string): Effect.Effect<Skill, Tool.ToolError> => {
  const found = skills.find(({ name }) => name === asked)
  if (found !== undefined) return Effect.succeed(found)
  const names = skills.map(({ name }) => name)
  const next = names.length === 0 ? "There are none here. Go on without." : `The skills are: ${names.join(", ")}.`
  const message = `There is no skill "${asked}".${didYouMean(asked, names)} ${next}`
  return new Tool.ToolError({ code: "UNKNOWN_SKILL", message })
}

const skill = Tool.make("skill", {
  otherNames: skillNames,
  description: "Loads the instructions of a skill that the system prompt lists under Skills.",
  parameters: Schema.Struct({ name: Schema.String.annotations({ description: "The skill's name, as listed." }) }),
  access: "read",
  subject: ({ name }) => ({ kind: "labels", labels: [name] }),
  display: ({ name }) => ({ kind: "read", title: name }),
  execute: ({ name }) =>
    available.pipe(
      Effect.flatMap((skills) => find(skills, name)),
      Effect.flatMap(({ load }) => load)
    )
})

/** The `tool-skill` row. It offers whatever the listeners on `skill/list` give. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry> = Plugin.make({
  name: "tool-skill",
  config: Config,
  standing: ({ maxListChars }) =>
    Layer.scopedDiscard(
      Effect.all([
        Registry.tool(skill),
        Registry.on("compaction/end", () => Effect.flatMap(Session, (it) => afterCompaction(loadedByModel(it)))),
        settledSection({
          name: "skills",
          order: 400,
          text: Effect.map(available, (all) => listing(all, maxListChars)),
          news: (list) =>
            `The skills have changed. ${list === "" ? "There are none now." : `This list replaces the earlier one.\n\n${list}`}`
        })
      ])
    )
})
