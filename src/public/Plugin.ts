export {
  type Any,
  type AnyLayer,
  type ConfigOf,
  type Configurable,
  make,
  type Options,
  type Parts,
  type Plugin,
  type ServiceKey
} from "../services/Plugin.js"
