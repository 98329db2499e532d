import * as Effect from "effect/Effect"
import { baseUrlOf } from "../../../layers/models/Endpoint.js"
import { isProvider, providers } from "../../../layers/models/providers.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { type Dialog, Terminal } from "../../chat/terminal/Terminal.js"
import { exitCodes } from "../exitCode.js"
import { accessTo } from "../models.js"
import { printLine, printNotice } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { readInput } from "../run/readPrompt.js"
import { loadSetup, variable } from "../setup.js"
import { askKey, askProvider, keyFault } from "./dialogs.js"
import { keyFile, saveKey } from "./keys.js"

interface LoginInput {
  readonly words: ReadonlyArray<string>
  readonly baseUrl: string | undefined
  readonly profile: string | undefined
  readonly remove: boolean
}

const refuse = (problem: string): ConfigError => new ConfigError({ problem })

const ask = <A>(use: (dialog: Dialog) => Effect.Effect<A>): Effect.Effect<A> =>
  Effect.scoped(Effect.flatMap(Terminal.make([]), (terminal) => terminal.dialog(use)))

export const login: CliHandler<LoginInput> = (input) =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(input)
    const [named, extra] = input.words
    const hasKeyboard = process.stdin.isTTY && process.stdout.isTTY
    // The errors quote neither argument, since either may be a key.
    if (extra !== undefined) return yield* refuse("A key is never an argument. Type it when asked, or pipe it in.")
    const provider = named?.toLowerCase() ?? (hasKeyboard ? yield* ask(askProvider) : "")
    if (provider === undefined) return exitCodes.interrupted
    if (!isProvider(provider))
      return yield* refuse(`Name one of these providers: ${Object.keys(providers).join(", ")}.`)
    if (input.remove) {
      const wasThere = yield* saveKey(setup.home, provider, undefined)
      return yield* printLine(wasThere ? `Removed the key for ${provider}.` : `No key is stored for ${provider}.`)
    }

    const baseUrl = input.baseUrl ?? accessTo(setup)(`${provider}/`).options.baseUrl
    const address = yield* Effect.mapError(baseUrlOf(provider, "*", baseUrl), ({ message }) => refuse(message))
    if (process.stdin.isTTY && !hasKeyboard) return yield* refuse("The key would be shown as you type. Pipe it in.")
    const key = hasKeyboard ? yield* ask((dialog) => askKey(dialog, provider)) : (yield* readInput).trim()
    if (key === undefined) return exitCodes.interrupted
    const fault = keyFault(key)
    if (fault !== undefined) return yield* refuse(fault)
    yield* saveKey(setup.home, provider, { key, baseUrl })
    const winner = ["BRIDLE_API_KEY", ...(providers[provider].keyVariables ?? [])].find(variable)
    if (winner) yield* printNotice({ level: "warning", text: `${winner} is set, and is used in place of this key.` })
    return yield* printLine(`Stored the key for ${provider} at ${address.origin} in ${keyFile(setup.home)}.`)
  })
