// What a page and a client half's frame say to each other, over a MessageChannel of their own.
import type { clientSlots } from "../../../services/DynamicPlugin.js"

export type SlotName = (typeof clientSlots)[number]["name"]

export interface Theme {
  readonly scheme: "light" | "dark"
  readonly tokens: ReadonlyArray<readonly [name: string, value: string]>
}

export type ToFrame =
  /** Without a `slot` the frame shows nothing, and only proves that the code loads and renders. */
  | {
      readonly type: "start"
      readonly code: string
      readonly slots: ReadonlyArray<string>
      readonly slot: SlotName | undefined
    }
  | { readonly type: "theme"; readonly theme: Theme }
  | { readonly type: "signal"; readonly name: string; readonly json: string }
  | { readonly type: "result"; readonly id: number; readonly value: unknown }
  | { readonly type: "refusal"; readonly id: number; readonly code: string; readonly message: string }

/** The frame runs code that a model wrote, so the page checks each of these before it acts. */
export type FromFrame =
  | { readonly type: "loaded" }
  | {
      readonly type: "failed"
      readonly phase: "client-load" | "client-apply" | "client-render"
      readonly message: string
      readonly stack?: string | undefined
    }
  | { readonly type: "height"; readonly height: number }
  /** `args` is JSON text. */
  | { readonly type: "call"; readonly id: number; readonly method: string; readonly args: string }
