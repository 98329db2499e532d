export { layer } from "../layers/requests/QuestionsLive.js"
