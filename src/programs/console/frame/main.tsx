// Runs one client half, for one slot, in a sandboxed frame. Its only way out is the port that the page sends.
import * as React from "react"
import { flushSync } from "react-dom"
import { createRoot } from "react-dom/client"
import { applyPlugin, type Seat, styles } from "./context.js"
import "./frame.css"
import type { FromFrame, ToFrame } from "./protocol.js"

type FailurePhase = Extract<FromFrame, { type: "failed" }>["phase"]

// A CSP does not govern WebRTC.
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection"]) Reflect.deleteProperty(window, name)

const AsyncFunction = (async () => {}).constructor

const serve = (port: MessagePort): void => {
  const send = (message: FromFrame): void => port.postMessage(message)
  const calls = new Map<number, { resolve: (value: unknown) => void; reject: (error: Error) => void }>()
  let made = 0
  /** The latest JSON that the host half has emitted, by name. */
  const signals = new Map<string, string>()
  const listeners = new Set<{ readonly name: string; readonly hear: (value: unknown) => void }>()

  const fail = (phase: FailurePhase, error: unknown): void =>
    send({
      type: "failed",
      phase,
      ...(error instanceof Error ? { message: error.message, stack: error.stack } : { message: String(error) })
    })

  const host = {
    call: (method: string, args: unknown = null): Promise<unknown> =>
      new Promise((resolve, reject) => {
        send({ type: "call", id: ++made, method: String(method), args: JSON.stringify(args) ?? "null" })
        calls.set(made, { resolve, reject })
      }),
    on: (name: string, hear: (value: unknown) => void): (() => void) => {
      const listener = { name, hear }
      listeners.add(listener)
      const latest = signals.get(name)
      if (latest !== undefined) hear(JSON.parse(latest))
      return () => void listeners.delete(listener)
    }
  }

  const start = async ({ code, slot, slots }: Extract<ToFrame, { type: "start" }>): Promise<void> => {
    const element = document.body.appendChild(document.createElement("main"))
    const measure = (): void => send({ type: "height", height: element.offsetHeight })
    new ResizeObserver(measure).observe(element)
    // A browser reports no sizes for a frame that is off the screen.
    new MutationObserver(measure).observe(element, { childList: true, subtree: true })
    const root = createRoot(element, { onUncaughtError: (error) => fail("client-render", error) })
    let seats: ReadonlyArray<Seat> = []
    const show = (registered: ReadonlyArray<Seat>): void => {
      seats = registered
      root.render(
        seats.filter((seat) => (slot ?? seat.slot) === seat.slot).map(({ id, Component }) => <Component key={id} />)
      )
    }

    let phase: FailurePhase = "client-load"
    try {
      const plugin: unknown = await AsyncFunction("React", "host", "styles", code)(React, host, styles)
      phase = "client-apply"
      await applyPlugin(plugin, slots, show)
      // Render now, so that a failure is reported before `loaded` and this version does not replace a working one.
      flushSync(() => show(seats))
      addEventListener("error", ({ error }) => error && fail("client-render", error))
      send({ type: "loaded" })
    } catch (error) {
      fail(phase, error)
    }
  }

  port.onmessage = ({ data }: MessageEvent<ToFrame>) => {
    if (data.type === "start") return void start(data)
    if (data.type === "theme") {
      const { style } = document.documentElement
      style.colorScheme = data.theme.scheme
      for (const [name, value] of data.theme.tokens) style.setProperty(name, value)
      return
    }
    if (data.type === "signal") {
      signals.set(data.name, data.json)
      for (const { name, hear } of Array.from(listeners)) if (name === data.name) hear(JSON.parse(data.json))
      return
    }
    const call = calls.get(data.id)
    calls.delete(data.id)
    if (data.type === "result") call?.resolve(data.value)
    else call?.reject(Object.assign(new Error(data.message), { code: data.code }))
  }
}

// Only the page may start it: another plugin's frame can post here too.
const listening = new AbortController()
addEventListener(
  "message",
  ({ source, ports: [port] }) => {
    if (source !== parent || port === undefined) return
    listening.abort()
    serve(port)
  },
  { signal: listening.signal }
)
