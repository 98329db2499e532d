import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Plugin from "../../../services/Plugin.js"
import { Question, Questions } from "../../../services/Questions.js"
import { Registry } from "../../../services/Registry.js"
import * as Tool from "../../../services/Tool.js"
import { questionNames } from "../../shared/tools/otherNames.js"

const Asked = Schema.Struct({
  id: Schema.String.annotations({ description: "Names the question in the result." }),
  question: Schema.String,
  header: Schema.optional(Schema.String.annotations({ description: "A title of a few words." })),
  options: Question.fields.options,
  multi_select: Schema.optional(Schema.Boolean)
})

const askUserQuestion = Tool.make("ask_user_question", {
  otherNames: questionNames,
  description:
    "Ask the person, and wait for the answers. Use it for a choice or a fact that only they can give. " +
    "They can always answer in their own words (`custom`) or skip, so offer no such option.",
  parameters: Schema.Struct({ questions: Schema.Array(Asked) }),
  access: "read",
  resumable: true,
  display: ({ questions }) => ({ title: questions[0]?.question }),
  execute: ({ questions }) =>
    Effect.gen(function* () {
      if (new Set(questions.map(({ id }) => id)).size < questions.length) {
        return yield* new Tool.ToolError({ code: "INVALID_ARGS", message: "Give each question an id of its own." })
      }
      const asked = questions.map(({ multi_select: multiSelect, ...question }) => ({ ...question, multiSelect }))
      return { answers: yield* (yield* Questions).ask(asked) }
    })
})

/** The `tool-ask-user` row. */
export const plugin: Plugin.Plugin<never, Registry | Questions> = Plugin.make({
  name: "tool-ask-user",
  needs: [Questions],
  standing: Layer.scopedDiscard(Registry.tool(askUserQuestion))
})
