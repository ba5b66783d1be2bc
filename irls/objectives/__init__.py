"""What the solver minimises: β → loss, gradient and Hessian."""
