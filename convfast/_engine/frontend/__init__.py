"""The one way in: `call` finds a request's plan and runs it, through an adapter if the input is no plain array."""
