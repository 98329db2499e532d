import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import {
  InvalidPermission,
  type Judgement,
  type PermissionQuery,
  Permissions,
  type PermissionsService,
  type Rules
} from "../../services/Permissions.js"
import { needsApproval } from "./access.js"
import * as Rule from "./Rule.js"

const allowed: Effect.Effect<Judgement> = Effect.succeed({ kind: "allow" })

const restricts = ({ ask, deny }: Rules): boolean => Boolean(ask?.length || deny?.length)

const nothingObjects = (query: PermissionQuery): boolean =>
  query.listener === undefined && !needsApproval(query) && !query.rules.some(restricts)

const validate: PermissionsService["validate"] = ({ allow = [], ask = [], deny = [] }) => {
  const fault = [...allow, ...ask, ...deny].map(Rule.parse).find(Either.isLeft)
  return fault === undefined ? Effect.void : new InvalidPermission({ message: fault.left })
}

/** The shell parser and the glob library load only once a call might be denied or need approval. */
export const layer: Layer.Layer<Permissions> = Layer.sync(Permissions, () => {
  let decide: ((query: PermissionQuery) => Judgement) | undefined
  const load = Effect.promise(async () => (decide = (await import("./decide.js")).makeJudge()))
  return {
    validate,
    commandsIn: (line) => Effect.promise(async () => (await import("./lineCommands.js")).lineCommands(line)),
    judge: (query) =>
      nothingObjects(query) ? allowed : Effect.map(decide ? Effect.succeed(decide) : load, (loaded) => loaded(query))
  }
})
