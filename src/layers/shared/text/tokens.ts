// Sizes in tokens, guessed from bytes with no tokenizer.
import type { Message } from "../../../services/Message.js"

export const bytesPerToken = 4
const imageTokens = 1_200
const envelopeTokens = 12

export const textTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / bytesPerToken)

export const blockTokens = (block: Message["content"][number]): number =>
  envelopeTokens +
  (block.type === "image" ? imageTokens : textTokens(block.type === "tool-call" ? block.arguments : block.text))
