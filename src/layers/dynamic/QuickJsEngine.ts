import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { decodeAnswer } from "./facade/answers.js"
import { Facade } from "./facade/Facade.js"
import type { Engine, HostHalf } from "./runner/Engine.js"
import type { ServiceShape } from "./sandbox/protocol.js"
import { Sandbox } from "./sandbox/Sandbox.js"
import { compileQuickJs, type QuickJsBuild, startThread } from "./sandbox/Thread.js"

/** How long a plugin's own disposers may delay its stop. */
const disposalTime = "2 seconds"

/** Runs each host half in QuickJS, in a worker and a WebAssembly memory of its own. */
export const makeEngine = (): Engine => {
  let build: QuickJsBuild | undefined

  return Effect.fnUntraced(function* (host, source) {
    build ??= yield* compileQuickJs
    const runScope = yield* Effect.scope
    const sandbox = new Sandbox(yield* startThread(build, source, host.limits), host.limits)
    const facade = new Facade(host, sandbox, yield* Scope.fork(runScope, ExecutionStrategy.sequential))
    const loadScope = facade.scope
    yield* sandbox.open({
      answer: (request, task) => facade.answer(request, task),
      logged: () => host.logged(),
      report: (failure) => host.report(failure),
      broke: (failure) => host.broke(failure)
    })
    const inject = yield* Effect.flatMap(sandbox.invoke("load"), decodeAnswer(Schema.Array(Schema.String), "inject"))

    // In a fiber of its own, since a finalizer cannot be interrupted and so could not time out.
    const unapply = Effect.gen(function* () {
      facade.scope = loadScope
      const disposers = Effect.interruptible(Effect.timeout(sandbox.invoke("unapply"), disposalTime))
      yield* Fiber.await(yield* Effect.forkDaemon(Effect.ignore(disposers)))
      facade.services = []
    })

    const half: HostHalf = {
      inject,
      logs: () => sandbox.logs,
      apply: Effect.fnUntraced(function* (services) {
        yield* Effect.addFinalizer(() => unapply)
        facade.scope = yield* Effect.scope
        facade.services = services
        const shapes = services.map(({ name, methods, values }): ServiceShape => ({
          name,
          values,
          methods: [...methods.keys()]
        }))
        yield* sandbox.invoke("apply", shapes)
      })
    }
    return half
  })
}
