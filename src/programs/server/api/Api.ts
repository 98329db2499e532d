// The one declaration of the HTTP API. The server, the OpenAPI document, the typed client and the console all follow it.
import * as HttpApi from "@effect/platform/HttpApi"
import { del, get, post } from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { ApprovalAnswer } from "../../../services/Approval.js"
import { RunAnswer } from "../../../services/DynamicPlugin.js"
import { AttachmentRef } from "../../../services/Message.js"
import { SessionId } from "../../../services/SessionEvent.js"
import { BadRequest, Conflict, NotFound, Unavailable } from "../../../services/SessionGateway.js"
import { McpServerStatus, operations, Overview, SessionInfo, Waiting } from "../../../services/SessionOperations.js"
import { Firing, ScheduleStatus } from "../../../services/Schedules.js"
import { DeliveryRecord, DeliveryStatus } from "../../../services/WebhookDelivery.js"
import { Forbidden, statuses, TooLarge, Unauthorized } from "./errors.js"
import {
  Count,
  DeliveryDetail,
  DeliveryPage,
  HostInfo,
  page,
  PresetSummary,
  PromptBody,
  SessionPage,
  StateFilter,
  strict
} from "./schemas.js"

const id = HttpApiSchema.param("id", SessionId)
/** The router decodes a path's parameters, but the client does not encode them. */
const key = HttpApiSchema.param(
  "key",
  Schema.transform(Schema.String, Schema.String, { decode: (text) => text, encode: (text) => encodeURIComponent(text) })
)
const about = OpenApi.Summary

/** PostgreSQL refuses a NUL in text, which would be reported as a fault of the database. */
const Filter = Schema.String.pipe(Schema.filter((text) => !text.includes("\0") || "must not hold a NUL"))

const sessions = HttpApiGroup.make("sessions")
  .add(
    get("list")`/sessions`
      .setUrlParams(
        Schema.Struct({
          ...page,
          workspace: Schema.optional(Filter),
          subagents: Schema.optional(Schema.BooleanFromString),
          q: Schema.optional(Filter.pipe(Schema.maxLength(1_000))),
          origin: Schema.optional(Filter),
          state: Schema.optional(StateFilter)
        })
      )
      .addSuccess(SessionPage)
      .annotate(about, "Sessions with their titles, last written first. q searches titles, prompts and answers.")
  )
  .add(
    post("create")`/sessions`
      .setPayload(strict(operations.create.input.omit("knobs")))
      .addSuccess(SessionInfo, { status: 201 })
      .annotate(about, "Starts a blank session in one of the served workspaces.")
  )
  .add(get("get")`/sessions/${id}`.addSuccess(SessionInfo).annotate(about, "One session. It is not resumed."))
  .add(del("delete")`/sessions/${id}`.annotate(about, "Closes a session and removes its log."))
  .add(post("erase")`/sessions/${id}/erase`.annotate(about, "Deletes a session, and its images that no other shows."))
  .add(
    post("prompt")`/sessions/${id}/prompt`
      .setPayload(strict(PromptBody))
      .addSuccess(HttpApiSchema.Accepted)
      .annotate(about, "Queues a turn, and answers once the message is stored.")
  )
  .add(
    post("steer")`/sessions/${id}/steer`
      .setPayload(strict(PromptBody))
      .addSuccess(HttpApiSchema.Accepted)
      .annotate(about, "A message for the next step. Starts a turn if none is running.")
  )
  .add(post("cancel")`/sessions/${id}/cancel`.annotate(about, "Ends the running turn, and drops what is queued."))
  .add(
    post("stop")`/sessions/${id}/stop`
      .addSuccess(operations.stop.output)
      .annotate(about, "The same as cancel, and gives the messages that it dropped.")
  )
  .add(
    get("queue")`/sessions/${id}/queue`
      .addSuccess(operations.queue.output)
      .annotate(about, "The messages that the model has not seen yet. The session is not resumed.")
  )
  .add(post("startQueue")`/sessions/${id}/queue`.annotate(about, "Runs the messages that an earlier process left."))
  .add(
    del("removeQueued")`/sessions/${id}/queue/${key}`
      .addSuccess(operations.removeQueued.output)
      .annotate(about, "Removes a waiting message, by its id.")
  )
  .add(
    post("fork")`/sessions/${id}/fork`
      .setPayload(strict(operations.fork.input.omit("from")))
      .addSuccess(SessionInfo, { status: 201 })
      .annotate(about, "A new session that starts with a copy of this one's log.")
  )
  .add(
    post("recompose")`/sessions/${id}/recompose`
      .setPayload(strict(operations.recompose.input))
      .addSuccess(SessionInfo)
      .annotate(about, "Changes the preset of a blank session.")
  )
  .add(
    get("commands")`/sessions/${id}/commands`
      .addSuccess(operations.commands.output)
      .annotate(about, "Its slash commands.")
  )
  .add(
    post("command")`/sessions/${id}/commands`
      .setPayload(strict(operations.command.input))
      .addSuccess(operations.command.output)
      .annotate(about, "Runs a slash command, and the turn that it asks for.")
  )
  .add(
    post("submitCommand")`/sessions/${id}/commands/submit`
      .setPayload(strict(PromptBody))
      .addSuccess(operations.submitCommand.output)
      .annotate(about, "Starts a slash command and queues its prompt, with any images. It waits for neither.")
  )
  .add(
    post("previewCommands")`/commands`
      .setPayload(strict(operations.create.input.pick("workspace", "preset")))
      .addSuccess(operations.commands.output)
      .annotate(about, "The slash commands that a new session would have. It opens one, and deletes it.")
  )
  .add(
    post("configure")`/sessions/${id}/settings`
      .setPayload(strict(operations.configure.input))
      .addSuccess(SessionInfo)
      .annotate(about, "Changes its title, its model or its permission preset.")
  )
  .add(
    get("model")`/sessions/${id}/model`
      .addSuccess(Schema.Struct({ contextWindow: Schema.optional(Schema.Number) }))
      .annotate(about, "How many tokens its model can take, if that is known.")
  )
  .add(
    get("events")`/sessions/${id}/events`
      .setUrlParams(
        Schema.Struct({ from: Schema.optional(Count), progress: Schema.optional(Schema.BooleanFromString) })
      )
      .setHeaders(Schema.Struct({ "last-event-id": Schema.optional(Count) }))
      .addSuccess(HttpApiSchema.Text({ contentType: "text/event-stream" }))
      .annotate(about, "Server-sent events from a sequence number on, with no gap or repeat. It does not end.")
  )

const inbox = HttpApiGroup.make("inbox")
  .add(get("list")`/inbox`.addSuccess(Schema.Array(Waiting)).annotate(about, "What waits for a person, oldest first."))
  .add(
    post("answerApproval")`/sessions/${id}/approvals/${key}`
      .setPayload(strict(ApprovalAnswer))
      .addSuccess(operations.answerApproval.output)
      .annotate(about, "Answers an approval. Only the first answer is accepted.")
  )
  .add(
    post("answerQuestions")`/sessions/${id}/questions/${key}`
      .setPayload(strict(operations.answerQuestions.input.omit("id")))
      .addSuccess(operations.answerQuestions.output)
      .annotate(about, "Answers questions. Only the first answer is accepted.")
  )
  .add(
    post("answerRun")`/sessions/${id}/runs/${key}`
      .setPayload(strict(RunAnswer))
      .addSuccess(operations.answerRun.output)
      .annotate(about, "Answers a request to run a package that has a client half.")
  )

const plugins = HttpApiGroup.make("plugins")
  .add(
    get("list")`/sessions/${id}/plugins`
      .addSuccess(operations.plugins.output)
      .annotate(about, "A session's dynamic plugins, and the client halves to load.")
  )
  .add(
    post("run")`/sessions/${id}/plugins/${key}/run`
      .setPayload(strict(operations.runPlugin.input.omit("pluginId")))
      .addSuccess(operations.runPlugin.output)
      .annotate(about, "Approves and runs a package. To roll back, run an older one.")
  )
  .add(post("stop")`/sessions/${id}/plugins/${key}/stop`.annotate(about, "Stops a plugin. Its packages stay."))
  .add(
    post("call")`/sessions/${id}/plugins/${key}/call`
      .setPayload(strict(operations.callHost.input.omit("pluginId")))
      .addSuccess(operations.callHost.output)
      .annotate(about, "A client half's host.call.")
  )
  .add(
    post("report")`/sessions/${id}/client-reports`
      .setPayload(strict(operations.reportClient.input))
      .addSuccess(operations.reportClient.output)
      .annotate(about, "Says that a client half loaded, or failed.")
  )

const host = HttpApiGroup.make("host")
  .add(get("info")`/host`.addSuccess(HostInfo).annotate(about, "The served workspaces, and a new session's defaults."))
  .add(
    get("overview")`/overview`.addSuccess(Overview).annotate(about, "Live sessions, the inbox and MCP servers at once.")
  )
  .add(get("presets")`/presets`.addSuccess(Schema.Array(PresetSummary)).annotate(about, "Every preset."))

const mcp = HttpApiGroup.make("mcp")
  .add(get("list")`/mcp`.addSuccess(Schema.Array(McpServerStatus)).annotate(about, "Every supervised MCP server."))
  .add(post("reconnect")`/mcp/${key}/reconnect`.addSuccess(McpServerStatus).annotate(about, "Connects again at once."))

const deliveries = HttpApiGroup.make("deliveries")
  .add(
    get("list")`/deliveries`
      .setUrlParams(Schema.Struct({ ...page, status: Schema.optional(DeliveryStatus) }))
      .addSuccess(DeliveryPage)
      .annotate(about, "Webhook deliveries, newest first.")
  )
  .add(get("get")`/deliveries/${key}`.addSuccess(DeliveryDetail).annotate(about, "One delivery, with its payload."))
  .add(
    post("retry")`/deliveries/${key}/retry`.addSuccess(DeliveryRecord).annotate(about, "Queues its failed rules again.")
  )

const schedules = HttpApiGroup.make("schedules")
  .add(
    get("list")`/schedules`
      .addSuccess(Schema.Array(ScheduleStatus))
      .annotate(about, "Schedules, with their next times.")
  )
  .add(post("run")`/schedules/${key}/run`.addSuccess(Firing).annotate(about, "Fires one now, unless it still runs."))

const attachments = HttpApiGroup.make("attachments")
  .add(
    post("save")`/attachments`
      .setUrlParams(Schema.Struct({ name: Schema.optional(Schema.String) }))
      .setPayload(HttpApiSchema.Uint8Array())
      .addSuccess(AttachmentRef, { status: 201 })
      .annotate(about, "Stores an image, for a prompt to name.")
  )
  .add(get("read")`/attachments/${key}`.addSuccess(HttpApiSchema.Uint8Array()).annotate(about, "An image's bytes."))

/** The token is checked before routing, and before a body is read, so it is no middleware of the API. */
const needsToken = (document: Record<string, unknown>): Record<string, unknown> => {
  const open = Object.values(Object(document["paths"])).flatMap((methods) => Object.values(Object(methods)))
  for (const operation of open) Reflect.deleteProperty(Object(operation), "security")
  const components = {
    ...Object(document["components"]),
    securitySchemes: { token: { type: "http", scheme: "bearer" } }
  }
  return { ...document, components, security: [{ token: [] }] }
}

export class Api extends HttpApi.make("bridle")
  .add(sessions)
  .add(inbox)
  .add(plugins)
  .add(host)
  .add(mcp)
  .add(deliveries)
  .add(schedules)
  .add(attachments)
  .addError(BadRequest, { status: statuses.BadRequest })
  .addError(Unauthorized, { status: statuses.Unauthorized })
  .addError(Forbidden, { status: statuses.Forbidden })
  .addError(NotFound, { status: statuses.NotFound })
  .addError(Conflict, { status: statuses.Conflict })
  .addError(TooLarge, { status: statuses.TooLarge })
  .addError(Unavailable, { status: statuses.Unavailable })
  .prefix("/api")
  .annotateContext(OpenApi.annotations({ title: "Bridle", version: "1", transform: needsToken })) {}
