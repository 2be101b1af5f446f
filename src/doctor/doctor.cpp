namespace felloe::doctor {}
