import * as Predicate from "effect/Predicate"
import type { CallDisplay, ToolKind } from "../../../services/CallDisplay.js"
import type { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../text/clip.js"
import type { CallItem, CallResult, CallState } from "./items.js"

export const maxTitleLength = 400

/** Release 0.1 logged no display. These were its tools. */
const releaseKinds: ReadonlyMap<string, ToolKind> = new Map([
  ["bash", "execute"],
  ["read", "read"],
  ["write", "edit"],
  ["edit", "edit"],
  ["str_replace_editor", "edit"],
  ["glob", "search"],
  ["grep", "search"],
  ["todo_write", "think"],
  ["exit_plan_mode", "think"]
])

export const releaseDisplay = (name: string, args: JsonObject | undefined): CallDisplay => {
  const kind = releaseKinds.get(name)
  const path = kind && [args?.["file_path"], args?.["path"]].find(Predicate.isString)
  const views = name === "str_replace_editor" && args?.["command"] === "view"
  return { kind: views ? "read" : kind, paths: path ? [path] : [], title: kind === "edit" ? path : undefined }
}

const tellingArguments = ["command", "pattern", "file_path", "path", "description", "name", "uri", "job_id", "plan"]

/** For a tool that declares no title: its most telling argument, else the plain ones. */
const gistOf = (args: JsonObject): string => {
  const question: unknown = Array.isArray(args["questions"]) ? args["questions"][0]?.question : undefined
  return (
    [...tellingArguments.map((key) => args[key]), question].find(Predicate.isString) ??
    Object.entries(args)
      .flatMap(([name, value]) => (typeof value === "object" ? [] : `${name}: ${String(value)}`))
      .join(", ")
  )
}

export const parseArguments = (json: string): JsonObject | undefined => {
  try {
    const value: unknown = json.trim() === "" ? {} : JSON.parse(json)
    return Predicate.isRecord(value) ? value : undefined
  } catch {
    return undefined
  }
}

export const displayed = (
  display: CallDisplay | undefined,
  args: JsonObject | undefined,
  rawArguments: string
): Pick<CallItem, "toolKind" | "title" | "paths" | "arguments"> => ({
  arguments: args,
  toolKind: display?.kind ?? "other",
  title: oneLine(display?.title ?? (args === undefined ? rawArguments : gistOf(args)), maxTitleLength),
  paths: display?.paths ?? []
})

/** A call's state once it has a result. It also handles release 0.1, which logged every stopped call as `ABORTED`. */
export const finalState = ({ state, request }: CallItem, { isError, code }: CallResult): CallState => {
  if (!isError) return "completed"
  // A subagent's request says nothing of how the call that runs the subagent ended.
  const own = request?.waiting.kind === "approval" && request.waiting.request.subagent ? undefined : request
  if (own?.resolution?.outcome === "rejected") return "rejected"
  if (own !== undefined && own.state !== "answered") return own.state === "waiting" ? "cancelled" : own.state
  if (code === "ABORTED_BEFORE_DISPATCH") return "cancelled"
  if (code === "ABORTED") return state === "running" ? "interrupted" : "cancelled"
  return code === "DENIED" ? "denied" : "failed"
}
