import type { CommandInfo } from "../../../services/Command.js"

/** Describes the placeholders for `/clear` and `/exit` outside the chat. Lists leave out commands described so. */
export const chatOnly = "Works only in the terminal chat."

export const clearInfo: CommandInfo = { name: "clear", description: "Start a new session with the same settings." }

export const exitInfo: CommandInfo = { name: "exit", description: "Leave the chat." }
