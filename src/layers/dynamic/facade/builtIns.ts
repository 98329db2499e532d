/**
 * What a host half is given. Inspection shows these tables, and the guest's objects are typed by their keys, so the
 * compiler keeps the two the same.
 */

export const harnessMembers = {
  defineTool:
    "harness.defineTool({ name, description, parameters, output?: { schema?, render?(args, value), presentationMeta?(args, value) }, execute(args) }). " +
    "parameters is a map of properties with an inline required: true, or a JSON Schema object. execute returns JSON; render returns [{ type: 'text', text }].",
  registerTool: "harness.registerTool(ctx, tool) offers a tool that defineTool made. Returns a disposer.",
  handle:
    "harness.handle(method, (args) => json) answers host.call from this package's client half. Returns a disposer.",
  emit: "harness.emit(name, json?) tells every open frame of this package's client half, which listens with host.on. Emit the whole state: a frame gets only the latest."
} as const
export type HarnessMember = keyof typeof harnessMembers

export const contextMembers = {
  on: "ctx.on(event, listener) listens to an event of this session. Returns a disposer.",
  once: "ctx.once(event, listener) does the same for one event.",
  effect: "ctx.effect(fn) runs fn now, and the function that it returns when the plugin stops.",
  provide:
    "ctx.provide(name, object) offers a service to this session's other plugins. Its methods become async, and its other properties are copied.",
  get: "ctx.get(name) gives a service that inject names, else undefined."
} as const
export type ContextMember = keyof typeof contextMembers

const useTimer = "Throws. Inject 'timer' instead."

export const globals = {
  console: "log, info, warn, error and debug. cordis_inspect_self shows the last lines.",
  btoa: "UTF-8 text to base64.",
  atob: "base64 to UTF-8 text.",
  TextEncoder: "UTF-8.",
  TextDecoder: "UTF-8.",
  require: "Throws. There are no modules: inject 'fs' or 'shell'.",
  fetch: "Throws. Inject 'shell' and run curl.",
  setTimeout: useTimer,
  setInterval: useTimer,
  setImmediate: useTimer,
  clearTimeout: useTimer,
  clearInterval: useTimer
} as const
export type GlobalName = keyof typeof globals

/** Services that the guest itself serves. Their methods return at once. */
export const facadeServices = {
  tools: {
    description: "This session's tools. It needs no inject, and gives schemas, never a way to run a tool.",
    methods: {
      register: "register(tool) is harness.registerTool(ctx, tool).",
      schemas: "schemas() lists { name, description, parameters } for every tool.",
      get: "get(name) gives one of those, or undefined."
    }
  },
  timer: {
    description: "Timers, which end with the plugin. The methods are also on ctx itself.",
    methods: {
      timeout: "timeout(fn, ms) returns a disposer. timeout(ms) returns a promise.",
      setTimeout: "The same as timeout.",
      interval: "interval(fn, ms) returns a disposer.",
      setInterval: "The same as interval.",
      debounce: "debounce(fn, ms) returns a function that runs fn once its calls have paused for ms.",
      throttle: "throttle(fn, ms) returns a function that runs fn at most once in ms."
    }
  },
  systemPrompt: {
    description: "This session's system prompt.",
    methods: { section: "section({ name, text, order? }) adds text to it. Returns a disposer." }
  },
  commands: {
    description: "Slash commands for the person.",
    methods: {
      register:
        "register({ name, description, hint?, handler(text) }) returns a disposer. The handler returns text for the person, or { prompt } to start a turn."
    }
  }
} as const

export type FacadeMethods<Method> = {
  readonly [Name in keyof typeof facadeServices]: Record<keyof (typeof facadeServices)[Name]["methods"], Method>
}
export type TimerMember = keyof typeof facadeServices.timer.methods
