name: Base
