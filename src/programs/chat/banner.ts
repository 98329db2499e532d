// What the chat says of the session itself: at its start, and in the status line.
import { promptsOf, standingPrompts } from "../../layers/plugins/checkpoints/conversation.js"
import { describeNetwork } from "../../layers/shared/network/allowList.js"
import { describeCost, grouped } from "../../layers/shared/text/describeUsage.js"
import type { Item } from "../../layers/shared/view/items.js"
import { SessionView } from "../../layers/shared/view/SessionView.js"
import type { ViewState } from "../../layers/shared/view/state.js"
import { hasTokens, textOf } from "../../services/Message.js"
import type { PermissionState } from "../../services/Permissions.js"
import type { SessionHandle } from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import { count } from "../cli/render/describe.js"
import { wholeReply } from "./markdown/StreamedMarkdown.js"
import { blank, type Block, type Line } from "./terminal/layout.js"
import { stopLines, todoLines } from "./ChatTranscript.js"

export const saidLine = (text: string): Line => ({ lead: "> ", text, style: "bold" })

const isPrompt = (item: Item): boolean =>
  item.kind === "message" && item.state === "delivered" && item.message.source.kind === "user"

/** Where a resumed session left off: its last prompt, and only what came after that. */
const recap = ({ items, state }: SessionView): Array<Block> => {
  const [asked, ...since] = items.slice(Math.max(0, items.findLastIndex(isPrompt)))
  const reply = since.findLast((item) => item.kind === "reply" && item.text.trim() !== "")
  const end = state.activity === "idle" ? since.findLast(({ kind }) => kind === "turn-end") : undefined
  const { content = [], source } = asked?.kind === "message" && isPrompt(asked) ? asked.message : {}
  // Only the first block is the prompt. The others are attached files.
  const said = typeof source?.["typed"] === "string" ? source["typed"] : textOf(content.slice(0, 1))
  return [
    { text: `Resumed after ${count(state.turn, "turn")}. The last was:`, style: "dim" },
    ...(said === "" ? [] : [saidLine(said)]),
    ...(reply?.kind === "reply" ? wholeReply(reply.text) : []),
    ...(end?.kind === "turn-end" ? stopLines(end) : []),
    ...todoLines(state.todos),
    blank
  ]
}

/** Without the prompts at the end that `/rewind` took out of the conversation. */
const standingRecap = ({ header, log }: SessionHandle, view: SessionView): Array<Block> => {
  const last = standingPrompts(log).at(-1)
  const rewound = promptsOf(log).find(({ seq }) => seq > (last?.seq ?? -1))
  if (rewound === undefined) return recap(view)
  if (last === undefined) return [{ text: "Resumed. The conversation was rewound to its start.", style: "dim" }, blank]
  const end = log.findIndex((event) => is(event, "turn/start") && event.data.turn === rewound.turn)
  return recap(new SessionView(header, log.slice(0, end)))
}

const describePermissions = (permissions: PermissionState): Array<string> => {
  const { preset, sandbox, approval } = permissions
  const network = describeNetwork(permissions)
  return [
    preset === "custom" ? `${sandbox}, approval ${approval}` : preset,
    ...(network === "on" ? [] : [`network ${network}`])
  ]
}

export const bannerOf = (session: SessionHandle, view: SessionView): Array<Block> => {
  const { model = "no model", preset, permissions, workspace, turn } = session
  return [
    { text: ["Bridle", model, preset, ...describePermissions(permissions)].join(" · "), style: "bold" },
    { text: `${workspace} · /help lists the commands`, style: "dim" },
    blank,
    ...(turn > 0 ? standingRecap(session, view) : [])
  ]
}

export const statusLine = (
  { model = "no model", permissions }: SessionHandle,
  { contextTokens, usage }: ViewState,
  contextWindow: number | undefined,
  columns: number
): Line => {
  const used = contextWindow ? `${Math.ceil((100 * contextTokens) / contextWindow)}%` : grouped(contextTokens)
  const cost = usage.cost === undefined && hasTokens(usage) ? "cost unknown" : describeCost(usage.cost ?? 0)
  // The list of hosts is in the banner. Here it would push the rest off the line.
  const allowed = describePermissions(permissions).map((part) => part.replace(/ to .*/, ""))
  const rest = [...allowed, `context ${contextTokens === 0 ? "0%" : used}`, cost].join(" · ")
  const name = model.length + rest.length + 3 > columns ? model.slice(model.lastIndexOf("/") + 1) : model
  return { text: `${name} · ${rest}`, style: "dim", fit: "clip" }
}
