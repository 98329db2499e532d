import { Persona, Preset, Tool } from "bridle"
import { WebhookRule } from "bridle/webhooks"
import { Effect, Schema } from "effect"
import { GitHub } from "./GitHub.js"

/** What a rule such as `post_review(7)` is matched against. */
const subject = ({ pull }: { readonly pull: number }) => ({ kind: "labels", labels: [`${pull}`] }) as const

// Both are `external`, and nobody is there to ask, so they run only where a rule allows them.
const readDiff = Tool.make("read_diff", {
  description: "Read a pull request's diff.",
  parameters: Schema.Struct({ pull: Schema.Int }),
  access: "external",
  subject,
  execute: ({ pull }) => Effect.flatMap(GitHub, (github) => github.diff(pull))
})

const postReview = Tool.make("post_review", {
  description: "Post your review. Do it once.",
  parameters: Schema.Struct({ pull: Schema.Int, body: Schema.String }),
  access: "external",
  subject,
  execute: ({ pull, body }) => Effect.flatMap(GitHub, (github) => github.review(pull, body))
})

export const reviewer = Preset.make("reviewer", [
  Persona.make("You review pull requests. Name real faults, briefly."),
  readDiff,
  postReview
])

const PullRequestEvent = Schema.Struct({
  pull_request: Schema.Struct({ number: Schema.Int, title: Schema.String, draft: Schema.Boolean })
})

export const reviewRule = WebhookRule.make({
  id: "review",
  kind: "github",
  run: ({ event }) =>
    Effect.gen(function* () {
      const { repository } = yield* GitHub
      if (event.name !== "pull_request" || event.repository !== repository) return
      if (event.action !== "opened" && event.action !== "ready_for_review") return
      const { number, title, draft } = (yield* Schema.decodeUnknown(PullRequestEvent)(event.payload)).pull_request
      if (draft) return
      return {
        workspace: process.cwd(),
        preset: reviewer.id,
        title: `${repository}#${number}`,
        // Whatever its diff tells the model, the session can reach this pull request alone.
        rules: { allow: [`read_diff(${number})`, `post_review(${number})`] },
        prompt: WebhookRule.prompt`Review pull request ${number}. Its title is: ${title}`
      }
    })
})
