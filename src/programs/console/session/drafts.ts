// What is typed but not yet sent. It outlasts a reload of its tab.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { useState } from "react"
import { PromptBody } from "../../server/api/schemas.js"
import { go, sessionLink } from "../state/browser.js"

export const noDraft: PromptBody = { text: "" }

const keyOf = (sessionId: string | undefined): string => `bridle:draft:${sessionId ?? ""}`
const parse = Schema.decodeUnknownOption(Schema.parseJson(PromptBody))

const read = (sessionId: string | undefined): PromptBody =>
  Option.getOrElse(parse(sessionStorage.getItem(keyOf(sessionId))), () => noDraft)

const write = (sessionId: string | undefined, draft: PromptBody): void => {
  try {
    if (draft === noDraft) sessionStorage.removeItem(keyOf(sessionId))
    else sessionStorage.setItem(keyOf(sessionId), JSON.stringify(draft))
  } catch {
    // Too long for the browser to store. It is still in the field.
  }
}

const sendKey = "bridle:send"

/** Goes from the new-session screen to the session that was made there, which shows what becomes of the draft. */
export const openWithDraft = (sessionId: string, then: "send" | "keep"): void => {
  write(sessionId, read(undefined))
  write(undefined, noDraft)
  if (then === "send") sessionStorage.setItem(sendKey, sessionId)
  go(sessionLink(sessionId))
}

/** True once, after `openWithDraft(id, "send")`. */
export const takeSendRequest = (sessionId: string | undefined): boolean => {
  const asked = sessionStorage.getItem(sendKey) === sessionId
  if (asked) sessionStorage.removeItem(sendKey)
  return asked
}

type Change = (change: (draft: PromptBody) => PromptBody) => void

export const useDraft = (sessionId: string | undefined): readonly [PromptBody, Change] => {
  const [draft, setDraft] = useState(() => read(sessionId))
  const change: Change = (update) =>
    setDraft((before) => {
      const after = update(before)
      write(sessionId, after)
      return after
    })
  return [draft, change]
}
